"""Commands that measure accuracy."""

from pathlib import Path
from typing import Any

import click

from fxnn._support.errors import FxnnError, warn
from fxnn.cli import options
from fxnn.cli.display import print_json, print_table, progress, say
from fxnn.cli.help import Command

_CHECKPOINT = ".sweep-checkpoint.json"
_FOUND_BY = "Found by fxnn search"
_max_loss = click.option(
    "--max-loss",
    type=options.Number(least=0),
    default=0.5,
    show_default=True,
    metavar="POINTS",
    help="The greatest accuracy drop to accept.",
)
_weights_only = click.option("--weights-only", is_flag=True, help="Measure with the activations left in float.")
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")


@click.command("eval", cls=Command)
@options.network
@options.together(_weights_only, options.stream, options.strict, options.as_json)
def evaluate(weights_only: bool, as_json: bool, **shared: Any) -> None:
    """Measure the accuracy drop, and find the layers that cause it.

    \b
    Examples:
      fxnn eval model.keras --data test.npz --scale 1/255 --bits 4
      fxnn eval model.h5 --data test.csv --label-column species --precision s16/10
    """
    from fxnn.analysis.layer_reports import COLUMN_KEY, layer_table, steps_table
    from fxnn.analysis.measuring.remarks import encoding_lines, wide_tensor_lines
    from fxnn.analysis.results import figure_lines
    from fxnn.cli.job import Job
    from fxnn.network.layer_formats import format_key, memory_summary

    job = Job(shared)
    result = job.evaluation(weights_only)
    warn(*result.diagnostics)
    if as_json:
        print_json(result.to_dict())
        return
    if weights_only:
        say("\n".join(["With the activations in float:", *figure_lines(result)]))
        return
    print_table(*layer_table(result.layers))
    if by_step := steps_table(result.layers):
        say()
        print_table(*by_step)
    tables = [f"{report.layer} has a table of {report.table}." for report in result.layers if report.table]
    for line in [
        "",
        format_key(job.network),
        COLUMN_KEY,
        *tables,
        *wide_tensor_lines(job.network),
        *encoding_lines(job.network),
        memory_summary(job.network),
        "",
        *figure_lines(result),
    ]:
        say(line)
    if result.findings:
        say("\nWhat to change in a --config file, the worst first. One fault can hide another, so run this again:")
    for finding in result.findings:
        say(f"  {finding}")


@click.command(cls=Command)
@options.together(options.model, options.data, options.settings)
@click.option("--bits", "widths", type=options.Widths(), default="2..16", show_default=True, help="The widths to try.")
@click.option("--weight-bits", "weight_widths", type=options.Widths(), help="Sweep a grid with these weight widths.")
@click.option(
    "--activation-bits", "activation_widths", type=options.Widths(), help="Sweep a grid with these activation widths."
)
@click.option("--per-layer", is_flag=True, help="Narrow one layer at a time, with the others at 16 bits.")
@click.option(
    "--arithmetic", default="fixed", metavar="fixed|shift-add|both", help="shift-add has logarithmic weights."
)
@options.together(_weights_only, options.hardware, _max_loss, _scheduler)
@options.destination("DIR", "Write a CSV file, two plots and a report here; an interrupted sweep resumes.")
@options.together(options.force, options.strict, options.as_json)
def sweep(
    widths: list[int],
    weight_widths: list[int] | None,
    activation_widths: list[int] | None,
    per_layer: bool,
    weights_only: bool,
    arithmetic: str,
    max_loss: float,
    scheduler: str | None,
    out: str | None,
    force: bool,
    as_json: bool,
    **shared: Any,
) -> str | None:
    """Measure accuracy at each bit width, and name the narrowest.

    \b
    Examples:
      fxnn sweep model.keras --data test.npz --scale 1/255 --bits 2..16 -o sweep
      fxnn sweep model.keras --data test.npz --weight-bits 2..6 --activation-bits 4,8
      fxnn sweep model.keras --data test.npz --bits 2..8 --part lfe5u-25f -o sweep
    """
    from fxnn.analysis.exploring import sweeping
    from fxnn.analysis.exploring.runner import dask_client
    from fxnn.analysis.reports import wording
    from fxnn.analysis.reports.sweep_files import SWEEP_FILES, check_sweep_folder
    from fxnn.cli.job import Job

    job = Job(shared)
    if out and not force:
        check_sweep_folder(Path(out))
    checkpoint = Path(out, _CHECKPOINT) if out else None
    axes = widths, weight_widths, activation_widths
    count = len(sweeping.plan_trials(job.model, *axes, per_layer, arithmetic, job.config, weights_only))
    experiment = job.experiment_arguments()
    with dask_client(scheduler) as client, progress("sweep", count) as advance:
        result = sweeping.sweep(
            bits=widths,
            weight_bits=weight_widths,
            activation_bits=activation_widths,
            weights_only=weights_only,
            per_layer=per_layer,
            arithmetic=arithmetic,
            multipliers=shared["multipliers"],
            rate=shared["rate"],
            latency=shared["latency"],
            part=shared["part"],
            clock_mhz=shared["clock_mhz"],
            executor=client,
            checkpoint=checkpoint,
            progress=lambda point: advance(wording.point_name(point)),
            **experiment,
        )
    if checkpoint:
        result.save(checkpoint.parent, max_loss, force)
        checkpoint.unlink()
    warn(*(each for point in result for each in point.diagnostics))
    if as_json:
        narrowest = result.narrowest(max_loss)
        points = {"points": [point.to_dict() for point in result], "narrowest": narrowest and narrowest.to_dict()}
        print_json(points | {"calibration_indices": result[0].calibration_indices})
        return None
    tables, keys = wording.sweep_tables(result.points)
    for table in tables:
        print_table(*table, keys)
        say()
    say(f"{wording.float_line(result[0])}\n{wording.WIDTH_RULES}\n{sweeping.hardware_line(result)}\n")
    say("\n".join(sweeping.verdicts(result, max_loss)))
    say(f"Wrote {', '.join(SWEEP_FILES)} to {out}." if out else "Add -o DIR for a CSV file, plots and a report.")
    narrowest = result.narrowest(max_loss)
    return wording.options_for(narrowest) if narrowest else None  # The demo exports with these.


@click.command(cls=Command)
@options.together(options.model, options.data, options.settings, _max_loss)
@click.option(
    "--objective",
    default="parameter-bits",
    metavar="parameter-bits|bit-operations|luts",
    help="What to minimize; luts are those of a fully parallel design.",
)
@options.target
@_scheduler
@options.destination("FILE", "The configuration to write.")
@click.option("--report", metavar="FILE", help="Write an HTML report too.")
@options.together(options.force, options.strict, options.as_json)
def search(
    max_loss: float,
    objective: str,
    part: str | None,
    clock_mhz: float | None,
    scheduler: str | None,
    out: str | None,
    report: str | None,
    force: bool,
    as_json: bool,
    **shared: Any,
) -> None:
    """Find mixed-precision widths within an accuracy budget.

    \b
    Examples:
      fxnn search model.keras --data test.npz --scale 1/255 --max-loss 0.5 -o config.yaml
      fxnn export model.keras --data test.npz --scale 1/255 --config config.yaml -o out
      fxnn search model.keras --data test.npz --objective luts -o small.yaml
      fxnn generate model.keras --data test.npz --config small.yaml -o rtl
    """
    from fxnn.analysis.exploring import searching
    from fxnn.analysis.exploring.runner import dask_client
    from fxnn.analysis.reports import wording
    from fxnn.analysis.reports.sweep_files import check_replaceable
    from fxnn.analysis.results import cost_of, figure_lines
    from fxnn.cli.job import Job
    from fxnn.cli.models import print_formats
    from fxnn.config import yaml_files
    from fxnn.hardware.figures import hardware_table
    from fxnn.network.network import unwrapped

    job = Job(shared)
    objective = objective.replace("-", "_")
    if out and not force and Path(out).is_file() and _FOUND_BY not in yaml_files.read_text(Path(out)):
        raise FxnnError(f"{out}: it exists, and no search wrote it. Choose another name, or use --force.")
    if report and not force:
        check_replaceable(Path(report))
    for path in filter(None, (out, report)):
        job.refuse_to_overwrite_inputs(path)
    experiment = job.experiment_arguments()
    unit = wording.COSTS.get(objective)
    with dask_client(scheduler) as client, progress("search", None) as advance:
        result = searching.search(
            max_loss=max_loss,
            objective=objective,
            part=part,
            clock_mhz=clock_mhz,
            executor=client,
            progress=lambda tried: advance(f"{cost_of(tried, objective):,} {unit}, drop {tried.worst_loss:z.2f}"),
            **experiment,
        )
    if report:
        result.save_report(report, force)
    if out:
        comment = f"{_FOUND_BY} with --max-loss {max_loss:g} --seed {job.seed}. Use it with the same data and seed."
        _write_keeping_edits(Path(out), yaml_files.yaml_text(result.config.to_dict(), comment))
    warn(*result.diagnostics)
    if as_json:
        print_json(result.to_dict())
        return
    print_formats(unwrapped(result.network))
    if result.hardware:
        say()
        print_table(*hardware_table(result.hardware))
    cost = cost_of(result, objective)
    uniform = getattr(result, f"uniform_{objective}")
    saving = 1 - cost / max(uniform, 1)
    widths = wording.widths_text(result.uniform_bits, result.uniform_levels, result.uniform_activation_bits)
    say(
        f"{saving:.0%} fewer {unit} than the {uniform:,} of {widths} throughout, the best that treats all layers alike."
    )
    say("\nOn samples that the search did not use:")
    for line in figure_lines(result):
        say(f"  {line}")
    say(f"\nWrote {out}." if out else "\nAdd -o FILE to keep this as a configuration.")
    if report:
        say(f"Wrote {report}.")


def _write_keeping_edits(path: Path, text: str) -> None:
    """The file ends in a checksum of the rest, which tells the next search whether it was edited."""
    from zlib import crc32

    from fxnn._support.publishing import keep_aside
    from fxnn.config import yaml_files

    def signed(body: bytes) -> bytes:
        return body + b"# Checksum %08x\n" % crc32(body)

    if path.is_file():
        earlier = path.read_bytes().replace(b"\r\n", b"\n")
        if earlier != signed(earlier.rpartition(b"# Checksum")[0]):
            keep_aside(path)
    yaml_files.write_text(path, signed(text.encode()).decode())
