"""Commands that measure accuracy."""

from typing import Any

import click

from fxnn.cli import options
from fxnn.cli.display import print_json, print_table, progress, say, warn_of


@click.command("eval")
@options.network
@options.as_json
def evaluate(as_json: bool, **shared: Any) -> None:
    """Measure the accuracy lost."""
    from fxnn.analysis.evaluation import evaluate
    from fxnn.cli.job import Job

    job = Job(shared)
    data = job.required_data()
    result = evaluate(job.network, job.calibration_and_test[1] if job.quantizes else data, threads=job.threads)
    warn_of(result.notes)
    print_json(result.to_dict()) if as_json else say(str(result))


@click.command()
@options.together(options.model, options.data, options.settings)
@click.option("--bits", "widths", type=options.Widths(), default="2..16", show_default=True, help="The widths to try.")
@options.destination("DIR", "Write sweep.csv and sweep.png here.")
@options.as_json
def sweep(widths: list[int], out: str | None, as_json: bool, **shared: Any) -> None:
    """Measure accuracy at each bit width."""
    from fxnn.analysis.sweeping import sweep
    from fxnn.cli.job import Job

    job = Job(shared)
    with progress("sweep", len(widths)) as advance:
        result = sweep(
            job.model,
            job.required_data(),
            bits=widths,
            calibration=job.calibration_file,
            config=job.config,
            seed=job.seed,
            threads=job.threads,
            progress=lambda point: advance(f"{point.bits} bits"),
        )
    if out:
        result.save(out)
    if as_json:
        print_json({"points": [point.to_dict() for point in result]})
    else:
        print_table(
            ("bits", "accuracy", "loss", "agreement", "parameter bits"),
            [(p.bits, p.accuracy, p.loss, p.agreement, p.parameter_bits) for p in result],
        )
