"""Where the user gives no width: 8 bits, and more for the few tensors that limit the result."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

from fxnn._support.diagnostics import Diagnostic, Option, note
from fxnn.analysis.measuring.cuts import Cut
from fxnn.analysis.quantizing.yardstick import Yardstick
from fxnn.config.settings import DEFAULT_BITS, Settings
from fxnn.data.dataset import Dataset
from fxnn.graph import primitives as p
from fxnn.graph.graph import first_of
from fxnn.graph.tensor import MAX_OPERAND_WIDTH
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.sequence import Widths
from fxnn.quantizer.calibrating.tokens import embeddings_of

_TENSORS = {"input": "input", "weights": "the weights of", "activations": "the activations of"}
_ROUNDS, _MOST_FAILURES = 12, 3
_BITS_FOR_ALL = 4
_QUICK_WORK = 1 << 25  # Values computed.
_AIM = 0.9  # A little under the goal, so that one round mostly does.
_LEAST_SHARE = 0.02  # Of the noise. Less is not worth a bit.
_LEAST_GAIN = 1.05


class _Try(NamedTuple):
    widths: dict[tuple[str, str], int]
    network: QuantizedNetwork
    yardstick: Yardstick  # The one by which it does worst.
    excess: float


def needed_widths(
    build: Callable[[Widths], QuantizedNetwork], settings: dict[str, Settings], sets: list[Dataset]
) -> Widths:
    """Each round finds where the noise arises, and adds as many bits there as should bring it down to the goal."""
    first = build({})
    yardsticks = [Yardstick(first, data) for data in sets]

    def tried(widths: dict[tuple[str, str], int]) -> _Try:
        network = build(widths) if widths else first
        return max((_Try(widths, network, each, each.excess(network)) for each in yardsticks), key=attrgetter("excess"))

    best = last = tried({})
    failures = 0
    for _ in range(_ROUNDS):
        if best.excess <= 1 or failures > _MOST_FAILURES:
            break
        noises = last.yardstick.noises(last.network)
        may_widen = [cut for cut in noises if _is_open(first.model, cut, settings)]
        # The blame can be wrong: fitted weights take it for their inputs. Then all get bits, and give them back below.
        more = dict.fromkeys(may_widen, _BITS_FOR_ALL) if failures > 1 else _more_bits(noises, may_widen, last.excess)
        last = tried(last.widths | dict(each for cut in more for each in _widths_for(last.network, cut, more[cut])))
        if last.excess <= 1 or last.excess * _LEAST_GAIN < best.excess:
            best, failures = last, 0
        else:
            failures += 1
    # One coarse tensor can make the next ones look guilty. Where it is quick, each is tried without its bits.
    if len(best.widths) > 1 and first.model.size * sum(map(len, sets)) * len(best.widths) <= _QUICK_WORK:
        for key in list(best.widths):
            narrower = tried({other: width for other, width in best.widths.items() if other != key})
            best = narrower if narrower.excess <= max(best.excess, 1) else best
    return best.widths


def _is_open(model: Model, cut: Cut, settings: dict[str, Settings]) -> bool:
    own = settings.get(cut.layer.name)
    if own is None or cut.setting == "accumulator" or cut.layer.name in embeddings_of(model):
        return False
    if cut.layer in model.sound_inputs:
        return False
    if cut.setting == "weights" and isinstance(cut.layer.operation, Linear):
        return cut.layer.operation.steps is None  # A file's own codes stay.
    return cut.setting != "input" or not (own.input or own.is_raw)


def _more_bits(noises: dict[Cut, float], may_widen: list[Cut], excess: float) -> dict[Cut, int]:
    """One bit after another, each to the tensor that makes the most noise. A bit takes away three quarters of that."""
    left, more = dict(noises), dict[Cut, int]()
    aim = sum(noises.values()) * (_AIM / excess) ** 2
    while sum(left.values()) > aim and may_widen:
        cut = max(may_widen, key=left.__getitem__)
        if left[cut] < _LEAST_SHARE * sum(left.values()):
            break
        more[cut] = more.get(cut, 0) + 1
        left[cut] /= 4
    return more


def _widths_for(network: QuantizedNetwork, cut: Cut, bits: int) -> Iterator[tuple[tuple[str, str], int]]:
    name = cut.layer.name
    if cut.setting in ("weights", "embedding"):
        weighted = first_of(network.graph.layers[name], p.WeightedSum) or first_of(network.graph.layers[name], p.Embed)
        assert weighted
        present = {(name, "weights"): max(weighted.weights.width, DEFAULT_BITS)}
    else:
        loop = network.model.loops.get(name)
        parts = loop.layers if loop else (cut.layer,)
        present = {(part.name, cut.setting): network.graph.layer_results[part.name].width for part in parts}
    most = MAX_OPERAND_WIDTH
    yield from ((key, min(width + bits, most)) for key, width in present.items() if width < most)


def widening_note(network: QuantizedNetwork, widths: Widths) -> Diagnostic:
    """The parts of a recurrent layer are named together, with the width of the widest."""
    widest: dict[tuple[str, str], int] = {}
    for layer in network.model.layers:
        name = layer.owner if layer.is_inner else layer.name
        for setting in _TENSORS:
            if width := widths.get((layer.name, setting)):
                widest[name, setting] = max(widest.get((name, setting), 0), width)
    parts = []
    for setting, tensor in _TENSORS.items():
        for width in sorted({width for (_, own), width in widest.items() if own == setting}, reverse=True):
            names = ", ".join(repr(name) for (name, own), bits in widest.items() if (own, bits) == (setting, width))
            parts.append(f"{tensor} {names} to {width} bits")
    cause = f"{DEFAULT_BITS} bits would limit the result, so fxnn widened {'; '.join(parts)}."
    return note("widened", cause, "To keep to one width, give {}.", Option("bits", DEFAULT_BITS))
