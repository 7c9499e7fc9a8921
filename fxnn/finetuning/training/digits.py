"""Weights that learn how many signed digits they are worth, zero included."""

import numpy as np
import torch
from torch import nn

from fxnn.formats.integers import signed_digits
from fxnn.quantizer.calibrating.rounding.digits import by_digits
from fxnn.to_torch.rounding import straight_through

_MOST_ODD_PART = 127  # Weights with more bits than that between their first and last one share no adders.
_MARGIN = 0.15


def whole_and_chance(count: torch.Tensor, most: torch.Tensor | int) -> tuple[torch.Tensor, torch.Tensor]:
    """A count of 2.5 stands for 2 or 3, with equal chances. Near a whole number it stands for that alone."""
    whole = count.detach().floor().clamp(max=most - 1).clamp(min=0)
    chance = (count.detach() - whole - _MARGIN) / (1 - 2 * _MARGIN)
    return whole, straight_through(chance.clamp(0, 1), count)


def charged(whole: torch.Tensor, chance: torch.Tensor, firmness: float) -> torch.Tensor:
    """At a `firmness` of 1, a count is driven to a whole number: up if the loss gains more than the price of one."""
    return whole + chance + firmness * chance * (1 - chance)


class FewDigits(nn.Module):
    """Rounds each weight to the nearest code that has no more than its number of `digits`."""

    def __init__(self, codes: torch.Tensor, limit: int, generator: torch.Generator) -> None:
        super().__init__()
        self.limit, self._generator = limit, generator
        self.nearest = nn.Buffer(codes.new_tensor(_nearest_by_digits(limit)))
        self.most = len(self.nearest) - 1
        self.digits = nn.Parameter(codes.new_tensor(signed_digits(codes.cpu().numpy())).clamp(max=self.most))

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        whole, chance = whole_and_chance(self.digits, self.most)
        place = latent.detach().round().clamp(-self.limit, self.limit).long() + self.limit
        fewer, more = self.nearest[whole.long(), place], self.nearest[whole.long() + 1, place]
        draws = torch.empty_like(whole).uniform_(generator=self._generator) if self.training else 0.5
        has_more = chance > draws
        smooth = latent * (has_more | (whole > 0)) + chance * (more - fewer)
        return straight_through(torch.where(has_more, more, fewer), smooth)

    def charged(self, firmness: float) -> torch.Tensor:
        return charged(*whole_and_chance(self.digits, self.most), firmness)


def _nearest_by_digits(limit: int) -> np.ndarray:
    """For no digit, one, two and so on, the nearest such code to each from -limit to limit."""
    codes = np.arange(-limit, limit + 1)
    usable = codes[np.abs(codes) <= _MOST_ODD_PART * np.maximum(codes & -codes, 1)]
    return np.stack([allowed[np.searchsorted(midpoints, codes)] for allowed, midpoints in by_digits(usable)])
