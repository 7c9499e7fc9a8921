"""The `fxnn` command. Commands import what they need when they run, so that help comes at once."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from fxnn._support.errors import CheckError, Doubt, FxnnError, FxnnWarning, for_the_command
from fxnn._support.processes import stopping_on_signals
from fxnn._support.version import VERSION
from fxnn.cli import accuracy, boards, configuring, finetuning, hardware, learning, models, options, outputs
from fxnn.cli.display import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(), stopping_on_signals():
            warnings.simplefilter("always", FxnnWarning)
            warnings.showwarning = log = _WarningLog()
            try:
                result = super().invoke(ctx)
                if ctx.meta.get(options.STRICT) and log.doubts:
                    raise CheckError("--strict is given, and the warnings above put the result in doubt.")
                return result
            except FxnnError as error:
                click.echo(f"error: {printable(for_the_command(error))}", err=True)
                ctx.exit(1 if isinstance(error, CheckError) else 2)
            except MemoryError:
                click.echo("error: out of memory. Use fewer samples or a smaller model.", err=True)
        ctx.exit(2)


class _WarningLog:
    """Shows each warning once."""

    def __init__(self) -> None:
        self.doubts = 0
        self._shown: set[str] = set()

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        self.doubts += isinstance(message, Doubt)
        text = for_the_command(message)
        if text not in self._shown:
            self._shown.add(text)
            click.echo(f"warning: {printable(text)}", err=True)


def _show_version(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
    if not is_given:
        return
    from fxnn.formats.cpu import available_paths, current_path

    click.echo(f"fxnn, version {VERSION}")
    try:
        click.echo(f"engine: {current_path().name} (FXNN_CPU_PATH can choose from {', '.join(available_paths())})")
    except FxnnError as error:
        click.echo(f"warning: {printable(str(error))}", err=True)
    ctx.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and the engine's path, and exit.",
)
def commands() -> None:
    """Quantize a trained neural network, and take it to an FPGA, exact to the bit.

    \b
    Start with:
      fxnn demo
      fxnn sweep model.keras --data test.npz --scale 1/255
      fxnn export model.keras --data test.npz --scale 1/255 --bits 6 -o out
    """


for _command in (
    outputs.demo,
    models.inspect,
    configuring.config,
    models.quantize,
    accuracy.evaluate,
    accuracy.sweep,
    accuracy.search,
    finetuning.finetune,
    outputs.export,
    boards.parts,
    hardware.generate,
    hardware.verify,
    hardware.synth,
    boards.build,
    boards.run,
    boards.compile_image,
    hardware.blocks,
    learning.learn,
):
    commands.add_command(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    commands(arguments, prog_name="fxnn")
