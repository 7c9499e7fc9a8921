"""The widths that a search starts from: 8 bits, and more only for the tensors that need them."""

from collections.abc import Iterator
from typing import NamedTuple

from fxnn._support.errors import CheckError
from fxnn.analysis.exploring.search.searcher import Searcher, first_passing
from fxnn.analysis.exploring.search.shares import shares_of
from fxnn.analysis.exploring.search.widths import Knob, turned
from fxnn.analysis.exploring.trials import Trial
from fxnn.config.arguments import with_arguments
from fxnn.config.scopes import Config
from fxnn.config.settings import DEFAULT_BITS, LEAST_OUTPUT_BITS
from fxnn.model.heads import for_output, output_layers
from fxnn.model.model import Model
from fxnn.model.operations import Embed, only_moves_values
from fxnn.quantizer.calibrating.tokens import with_token_inputs
from fxnn.quantizer.quantize import output_kind, settings_of

_WIDTHS_TO_TRY = (6, 8, 10, 12, 14, 16, 20, 24, 32)
_SPARE_BITS = 2
_NOISIEST_ALONE = 4


class Room(NamedTuple):
    enough: int  # One width that meets the budget when every tensor has it.
    widest: int
    config: Config  # The user's, with the inputs and results that need over 8 bits.


def room_for(searcher: Searcher, model: Model) -> Room:
    enough = _enough_bits(searcher)
    widest = min(max(enough + _SPARE_BITS, DEFAULT_BITS), 32)
    wide = _wide_tensors(searcher, model, widest) if widest > DEFAULT_BITS else {}
    return Room(enough, widest, turned(searcher.base, wide))


def _enough_bits(searcher: Searcher) -> int:
    for width in _WIDTHS_TO_TRY:
        if searcher.passes(*searcher.measure([Trial(width, width).config(searcher.base)])):
            return width
    for width in (*range(2, 17), 20, 24, 32):
        if searcher.measure([Trial(width, width).config(searcher.base)])[0].worst_loss <= searcher.max_loss:
            return width
    raise CheckError(
        f"no width up to 32 bits has a drop of at most {searcher.max_loss:g} points. "
        "Raise --max-loss, or run fxnn eval to see which setting is at fault."
    )


def _wide_tensors(searcher: Searcher, model: Model, widest: int) -> dict[Knob, int]:
    """Narrows the most harmless tensors first, and leaves half of the budget to the weights."""
    base = with_arguments(searcher.base, weight_bits=widest, activation_bits=DEFAULT_BITS)
    usual = _usual_widths(model, searcher.base)
    widths = {knob: widest for knob, least in usual.items() if least < widest}
    start, at_usual = searcher.measure([turned(base, widths), base])
    allowed = (searcher.loss(start) + searcher.max_loss) / 2
    if searcher.loss(at_usual) <= allowed:
        return {}

    def narrowest(group: list[Knob]) -> dict[Knob, int]:
        choices = range(min(usual[knob] for knob in group), widest + 1)

        def at(index: int) -> dict[Knob, int]:
            return {knob: max(choices[index], usual[knob]) for knob in group}

        def passes(index: int) -> bool:
            return searcher.loss(*searcher.measure([turned(base, widths | at(index))])) <= allowed

        return at(0 if passes(0) else first_passing(len(choices), passes))

    (shares,) = shares_of(searcher, [(base, [knob.layer for knob in widths])])
    for group in _groups(sorted(widths, key=lambda knob: shares.noises[knob.layer])):
        widths |= narrowest(group)
    return {knob: width for knob, width in widths.items() if width > usual[knob]}


def _groups(quietest_first: list[Knob]) -> Iterator[list[Knob]]:
    """The quieter half goes together, then half of the rest, and so on. So the trials grow only with the logarithm."""
    left = quietest_first
    while left:
        count = 1 if len(left) <= _NOISIEST_ALONE else len(left) // 2
        yield left[:count]
        left = left[count:]


def _usual_widths(model: Model, config: Config) -> dict[Knob, int]:
    """For the inputs and results that the user left open."""
    settings = with_token_inputs(model, settings_of(config, model))
    model = for_output(model, output_kind(model, config))
    last, widths = output_layers(model), {}
    for layer in model.layers:
        own = settings[layer.name]
        if "activations" in own.specific or layer.is_inner or isinstance(layer.operation, Embed):
            continue
        if layer in model.sound_layers or layer in model.front_end_layers:
            continue
        if not layer.inputs and not own.input and not own.is_raw:
            widths[Knob(layer.name, "input")] = DEFAULT_BITS
        elif layer.inputs and (layer.activation or not only_moves_values(layer.operation)):
            widths[Knob(layer.name, "activations")] = LEAST_OUTPUT_BITS if layer.name in last else DEFAULT_BITS
    cells = (name for name in model.recurrent_layers if "activations" not in settings[name].specific)
    return widths | {Knob(name, "activations"): DEFAULT_BITS for name in cells}
