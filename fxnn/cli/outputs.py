"""Commands that write files for a hardware flow."""

import os
from pathlib import Path
from typing import Any

import click

from fxnn.cli import accuracy, options
from fxnn.cli.display import print_json, print_table, say
from fxnn.cli.help import Command
from fxnn.cli.models import check_entry, say_check


@click.command(cls=Command)
@options.network
@options.destination("DIR", "The folder to write.", required=True)
@click.option(
    "--format",
    "formats",
    default="vhdl,mem",
    show_default=True,
    metavar="LIST",
    help="Any of vhdl, mem, coe, mif, hex, lattice, sv, c, c-model, json, npz, onnx and qonnx.",
)
@click.option(
    "--order",
    default="neuron",
    metavar="neuron|keras",
    help="Each neuron's weights together (the default), or as in Keras.",
)
@click.option("--pack", type=int, default=1, metavar="N", help="Put N values in a word, the first in the lowest bits.")
@click.option(
    "--banks",
    default="1",
    metavar="N|neuron",
    help="Spread each layer's neurons over N memories, or give each its own.",
)
@click.option("--bias-as-weight", is_flag=True, help="Put each bias after its neuron's weights.")
@click.option("--pad-depth", is_flag=True, help="Fill each memory with zeros up to a power of two.")
@click.option("--single-image", is_flag=True, help="Put the whole network in one memory, with an address map.")
@click.option("--radix", default="hex", metavar="hex|binary", help="The digits of words.  [default: hex]")
@click.option("--sfixed", is_flag=True, help="Use VHDL-2008's sfixed in the package.")
@click.option(
    "--values",
    default="codes",
    metavar="codes|bits|real",
    help="What c, json and npz hold.  [default: codes]",
)
@click.option("--flat", is_flag=True, help="Flatten the arrays of json and npz.")
@click.option("--vectors", type=int, default=0, metavar="N", help="Add every layer's codes for N samples.")
@options.together(options.name, options.stream, options.accepted_loss, options.force, options.strict, options.as_json)
def export(out: str, formats: str, banks: str, vectors: int, force: bool, as_json: bool, **shared: Any) -> None:
    """Write weights, biases, shifts and tables for your own RTL.

    \b
    Examples:
      fxnn export model.keras --data test.npz --scale 1/255 --bits 8 -o out
      fxnn export model.keras --precision s16/10 --format coe --banks 4 -o out
    """
    from dataclasses import fields

    from fxnn.analysis.measuring.remarks import encoding_lines, wide_tensor_lines
    from fxnn.cli.job import Job
    from fxnn.exporters.network import export, format_names
    from fxnn.exporters.options import Options
    from fxnn.exporters.writers import FORMATS, MODEL_FORMATS
    from fxnn.network.layer_formats import memory_summary
    from fxnn.network.network import Network

    shared["banks"] = int(banks) if banks.isdecimal() else banks
    layout = {item.name: shared.pop(item.name) for item in fields(Options)}
    name = shared.pop("name")
    names, job = format_names(formats), Job(shared)
    Options.of(layout)
    network, check = job.checked()
    paths = export(
        Network(network),
        out,
        names,
        vectors=vectors,
        x=job.data,
        name=name,
        stream=shared["stream"],
        force=force,
        **layout,
    )
    if as_json:
        print_json(
            {"files": [str(path) for path in paths], "parameter_bits": network.parameter_bits} | check_entry(check)
        )
        return
    say(f"Wrote {len(paths)} files to {out}: {memory_summary(network)}\n")
    print_table(("files", "use"), _usage(Path(out), FORMATS | MODEL_FORMATS), text_columns=2)
    for line in (*wide_tensor_lines(network), *encoding_lines(network)):
        say(line)
    say_check(check)


def _usage(folder: Path, formats: dict[str, Any]) -> list[tuple[str, str]]:
    from fxnn._support.publishing import MANIFEST, read_manifest
    from fxnn.exporters.writers import C_MODEL_USAGE

    by_format: dict[str, list[str]] = {}
    for file, entry in (read_manifest(folder) or {})["files"].items():
        by_format.setdefault(entry["format"], []).append(file)
    rows = [
        (
            first + (f" and {len(rest)} more" if rest else ""),
            formats[name].usage.format(package=first.removesuffix(formats[name].extension))
            if name in formats
            else C_MODEL_USAGE,
        )
        for name, (first, *rest) in by_format.items()
    ]
    return [*rows, (MANIFEST, "each file's format, shape and order, and the arithmetic of each layer")]


@click.command(cls=Command)
@options.destination("DIR", "The folder to write.", default="fxnn-demo", show_default=True)
@click.pass_context
def demo(context: click.Context, out: str) -> None:
    """Sweep a bundled model of digits, and export its narrowest width."""
    import shlex

    from fxnn._support.files import staged_file
    from fxnn.demo import DATA, MODEL

    def shown(command: click.Command, *arguments: str) -> Any:
        say(f"$ fxnn {command.name} {MODEL.name} --data {DATA.name} --scale 1/16 {shlex.join(arguments)}\n")
        words = [str(MODEL), "--data", str(DATA), "--scale", "1/16", *arguments]
        with command.make_context(command.name, words, context) as inner:
            result = command.invoke(inner)
        say()
        return result

    narrowest = shown(accuracy.sweep, "--bits", "2..8", "-o", out)
    shown(export, *narrowest.split(), "-o", os.path.join(out, "parameters"))
    for path in (MODEL, DATA):
        if not Path(out, path.name).exists():
            with staged_file(Path(out, path.name)) as temporary:
                temporary.write_bytes(path.read_bytes())
    say(f"The model and its data are in {out} too, to try the other commands on.")
