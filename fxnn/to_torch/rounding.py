"""Rounding that gradients pass straight through."""

from collections.abc import Callable

import torch

from fxnn.formats.symmetric import Codebook

# Each rounds a tensor in place. The emulator supplies the results of the other rules.
IN_PLACE: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "floor": lambda x: x.floor_(),
    "ceil": lambda x: x.ceil_(),
    "to_zero": lambda x: x.trunc_(),
    "half_up": lambda x: x.add_(0.5).floor_(),
    "half_even": lambda x: x.round_(),
}


def straight_through(exact: torch.Tensor, smooth: torch.Tensor) -> torch.Tensor:
    """Returns the `exact` values, with the gradient of the `smooth` ones."""
    return exact.detach() + (smooth - smooth.detach())


def onto_grid(x: torch.Tensor, step: float, low: int, high: int, rounding: str) -> torch.Tensor:
    """Rounds to the codes from `low` to `high`. Values beyond those get no gradient."""
    if low == high:
        return x * 0 + low * step
    limited = torch.nn.functional.hardtanh(x, low * step, high * step)
    # The gradient depends on x alone, so the result can be rounded where it stands.
    IN_PLACE.get(rounding, torch.round_)(limited.detach().div_(step)).mul_(step)
    return limited


class NearestCodes(torch.nn.Module):
    def __init__(self, codebook: Codebook) -> None:
        super().__init__()
        self.codebook = codebook

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        values = latent.detach()
        rounded = 2 * torch.floor(values / 2) + 1 if self.codebook.is_odd else values.round()
        return straight_through(rounded.clamp_(self.codebook.low, self.codebook.high), latent)
