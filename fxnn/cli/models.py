"""Commands that look at a model, or quantize it."""

from __future__ import annotations

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

import click

from fxnn.cli import options
from fxnn.cli.display import print_json, print_table, say
from fxnn.cli.help import Command

if TYPE_CHECKING:
    from fxnn.analysis.results import Evaluation
    from fxnn.network.integer import IntegerNetwork


@click.command(cls=Command)
@options.model
@options.as_json
def inspect(as_json: bool, **shared: Any) -> None:
    """List a model's layers, and any that fxnn cannot run.

    \b
    Example:
      fxnn inspect model.keras
    """
    from fxnn.cli.job import Job
    from fxnn.model.model import summary_table
    from fxnn.model.settling import with_input_shape
    from fxnn.network.quantized import QuantizedNetwork
    from fxnn.readers.loading import read_model

    saved = Job(shared).saved
    if saved:
        layers = saved.model.summary if isinstance(saved, QuantizedNetwork) else ()  # Rules have no float model.
    else:
        reading = read_model(shared["model"], shared["weights"], shared["outputs"] or ())
        shape = shared["input_shape"]
        layers = (with_input_shape(reading.model, shape) if shape and reading.model else reading).summary
    parameters = sum(layer.parameters for layer in layers)
    problems = [layer for layer in layers if layer.problem]
    if as_json:
        print_json({"supported": not problems, "parameters": parameters, "layers": [asdict(item) for item in layers]})
        return
    if layers:
        print_table(*summary_table(layers))
    say(f"\n{parameters:,} parameters. {'fxnn cannot run this model:' if problems else 'Every layer is supported.'}")
    for layer in problems:
        say(f"  {layer.name}: {layer.problem}")
    if saved:
        say()
        print_formats(saved)


def print_formats(network: IntegerNetwork) -> None:
    from fxnn.analysis.measuring.remarks import encoding_lines, wide_tensor_lines
    from fxnn.network.layer_formats import FORMAT_COLUMNS, format_key, layer_formats, memory_summary

    print_table(FORMAT_COLUMNS, map(astuple, layer_formats(network)), text_columns=len(FORMAT_COLUMNS))
    say()
    for line in [format_key(network), *wide_tensor_lines(network), *encoding_lines(network), memory_summary(network)]:
        say(line)


def say_check(check: Evaluation | None) -> None:
    from fxnn.analysis.results import figure_lines

    if check:
        say("\n".join(["", *figure_lines(check)]))


def check_entry(check: Evaluation | None) -> dict[str, Any]:
    return {"check": check.to_dict()} if check else {}


@click.command(cls=Command)
@options.network
@options.destination("FILE", "The .fxnn file to write.", required=True)
@options.together(options.stream, options.accepted_loss, options.force, options.strict, options.as_json)
def quantize(out: str, force: bool, as_json: bool, **shared: Any) -> None:
    """Quantize a model, and save it for the other commands.

    \b
    Example:
      fxnn quantize model.keras --data test.npz --scale 1/255 --bits 6 -o net.fxnn
    """
    from fxnn.cli.job import Job
    from fxnn.network.layer_formats import layer_formats
    from fxnn.network.network import Network

    job = Job(shared)
    job.check_network_destination(out, force)
    network, check = job.checked()
    Network(network).save(out)
    if as_json:
        layers = list(map(asdict, layer_formats(network)))
        print_json({"file": out, "parameter_bits": network.parameter_bits, "layers": layers} | check_entry(check))
    else:
        print_formats(network)
        say_check(check)
        say(f"\nWrote {out}.")
