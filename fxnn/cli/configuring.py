"""The command that writes and edits a configuration."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fxnn._support.errors import FxnnError, reading
from fxnn.cli import options
from fxnn.cli.display import printable, say
from fxnn.cli.help import Command

if TYPE_CHECKING:
    from collections.abc import Callable

    from fxnn.network.quantized import QuantizedNetwork


@click.command(cls=Command)
@options.network
@click.option(
    "--granularity", default="name", show_default=True, metavar="model|type|name", help="Which entries to list."
)
@click.option("--edit", is_flag=True, help="Open the file in your editor, and check it when you have saved.")
@click.option("--gui", is_flag=True, help="Edit it in a window, beside each layer's resulting formats.")
@options.destination("FILE", "The YAML file to write; with --edit or --gui, one that exists is opened.")
@options.force
def config(granularity: str, edit: bool, gui: bool, out: str | None, force: bool, **shared: Any) -> None:
    """Write a commented configuration for a model.

    \b
    Examples:
      fxnn config model.keras -o config.yaml --edit
      fxnn config model.keras --config hls4ml_config.yml -o translated.yaml
    """
    from fxnn.cli.job import Job
    from fxnn.cli.models import print_formats
    from fxnn.config import yaml_files
    from fxnn.config.resolving import without_idle_settings
    from fxnn.config.scopes import from_text
    from fxnn.config.template import template
    from fxnn.quantizer.quantize import as_configured
    from fxnn.readers.loading import LAYER_TYPES

    job = Job(shared)
    given = without_idle_settings(job.config, as_configured(job.model, job.config)[0], LAYER_TYPES)
    text = template(job.model, given.to_dict(), granularity)
    if not out:
        if edit or gui:
            raise FxnnError("--edit and --gui need a file. Name one with -o.")
        say(text.rstrip())
        return
    path = Path(out)
    job.refuse_to_overwrite_inputs(out)
    if path.exists() and not force:
        if not (edit or gui):
            raise FxnnError(f"{out}: it exists. Open it with --edit, or replace it with --force.")
        with reading(out, "a configuration", "Choose another file."):
            text = yaml_files.read_text(path)
    elif not gui:
        yaml_files.write_text(path, text)

    def quantized(content: str) -> QuantizedNetwork:
        return job.preview(from_text(content, out))

    if gui:
        from fxnn.cli.window import open_window

        open_window(path, text, quantized).run()
    elif edit:
        print_formats(_edit_until_valid(path, quantized))
        say(f"{out} is valid.")
    else:
        say(f"Wrote {out}. Use it with --config {out}")


def _edit_until_valid(path: Path, quantized: Callable[[str], QuantizedNetwork]) -> QuantizedNetwork:
    from fxnn.config.yaml_files import read_text

    # click reads the variable as a Unix shell would, which drops the backslashes of a Windows path.
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    while True:
        try:
            click.edit(filename=str(path), editor=editor.replace(os.sep, "/") or None)
        except click.ClickException as error:
            raise FxnnError(f"{error.message}. Set the EDITOR variable, or edit {path} by hand.") from error
        try:
            with reading(path, "a configuration", "Save it again."):
                text = read_text(path)
            return quantized(text)
        except FxnnError as error:
            if not sys.stdin.isatty():
                raise
            click.echo(f"error: {printable(str(error))}", err=True)
            if not click.confirm("Edit it again?", default=True, err=True):
                raise FxnnError(f"{path} is kept as you saved it, but is not valid.") from error
