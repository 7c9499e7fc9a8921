"""Commands that learn as the chip would."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fxnn._support.errors import FxnnError, check_count
from fxnn.cli import options
from fxnn.cli.display import counting, print_json, print_table, progress, say
from fxnn.cli.help import Command

if TYPE_CHECKING:
    from fxnn.hardware.figures import Estimate

_emit = options.together(
    click.option("--emit", metavar="DIR", help="Write the VHDL here, with a testbench for fxnn verify."),
    click.option("--part", help="The FPGA for --emit; see fxnn parts.  [default: xc7a100tcsg324-1]"),
    click.option("--clock-mhz", type=options.Number(), help="The clock that its scripts ask for."),
)


def _target_options(chosen: dict[str, Any], emit: str | None) -> dict[str, Any]:
    """They are checked before the training, which may be long."""
    from fxnn.hardware.targets.target import Target

    target = {key: chosen.pop(key) for key in ("part", "clock_mhz")}
    if not emit and any(value is not None for value in target.values()):
        raise FxnnError("--part and --clock-mhz are for the VHDL. Add --emit DIR.")
    Target.of(**target)
    return target


def _say_emitted(folder: str, figures: "Estimate") -> None:
    from fxnn.hardware.figures import use_line

    logic = f"{figures.lut:,} LUTs, {figures.ff:,} flip-flops"
    say(f"It takes about {logic}, {figures.dsp:,} DSP and {figures.bram:,g} block RAM.")
    say(use_line(figures))
    say(f"Wrote {folder}. Prove it with: fxnn verify {folder}")


def _hardware_entry(figures: "Estimate | None") -> dict[str, Any]:
    return {"hardware": asdict(figures)} if figures else {}


@click.group()
def learn() -> None:
    """Train as an FPGA would, exact to the bit."""


@learn.command(cls=Command)
@options.data_file
@click.option("--test", metavar="FILE", help="Labelled samples to measure on.  [default: a quarter of the data]")
@click.option("--hidden", type=int, default=34, show_default=True, metavar="N", help="Hidden neurons.")
@click.option("--epochs", type=int, default=30, show_default=True, metavar="N", help="The most passes over the data.")
@click.option(
    "--precision",
    default="e7m16",
    show_default=True,
    metavar="LIST",
    help="The formats to train in, such as e7m16,s16/11,s12/8:stochastic.",
)
@click.option("--rate", type=options.Number(), default=0.1, show_default=True, help="The learning rate.")
@click.option(
    "--momentum", type=options.Number(), default=0.5, show_default=True, help="The momentum of the weights' changes."
)
@click.option(
    "--terms", type=int, default=8, show_default=True, metavar="N", help="The terms of the sigmoid's Taylor series."
)
@click.option(
    "--tolerance", type=options.Number(0), default=1e-5, show_default=True, help="Stop once the error changes by less."
)
@click.option("--units", type=int, metavar="N", help="Processing units in the VHDL.  [default: up to 9 that fit]")
@options.destination("DIR", "Write model.h5, learning.csv and learning.png here.")
@options.together(_emit, options.seed, options.force, options.strict, options.as_json)
def backprop(
    precision: str, out: str | None, emit: str | None, units: int | None, force: bool, as_json: bool, **shared: Any
) -> None:
    """Train a three-layer network on the backpropagation machine, in one number format or several.

    \b
    Example:
      fxnn learn backprop --data mnist.npz --scale 1/255 --precision e7m16,e5m7,s16/12 -o learnt
    """
    from fxnn.data.examples import Examples, load_examples
    from fxnn.learning.backpropagation import training
    from fxnn.learning.backpropagation.precision import Precision
    from fxnn.learning.backpropagation.vhdl import MOST_UNITS

    source, labels, column, scale, offset, test = map(
        shared.pop, ("data", "labels", "label_column", "scale", "offset", "test")
    )
    if source is None or (out and emit and Path(out).resolve() == Path(emit).resolve()):
        raise FxnnError("give samples with --data FILE, and different folders for -o and --emit.")
    target = _target_options(shared, emit)
    if emit and units is not None:
        check_count("units", units, 1, MOST_UNITS)

    def read(source: str, labels: str | None) -> Examples:
        examples = load_examples(source, labels, column)
        return replace(examples, values=examples.values * (1.0 if scale is None else scale) + (offset or 0))

    formats = [Precision.of(name.strip().lower()) for name in precision.split(",")]
    examples = read(source, labels)
    held_out = test and read(test, None)
    if held_out:
        held_out.classes()
    runs: list[training.Training] = []
    with progress("learn", len(formats) * shared["epochs"]) as advance:

        def report(epoch: int, error: float, accuracy: float) -> None:
            advance(f"{formats[len(runs)]}, epoch {epoch}: error {error:.4f}, accuracy {accuracy:.2%}")

        for format in formats:
            runs.append(
                training.backprop(
                    examples, test=(held_out, None) if held_out else None, precision=format, progress=report, **shared
                )
            )
    if out:
        from fxnn.learning.backpropagation.curves import save_runs

        save_runs(runs, Path(out), force)
    figures = runs[0].emit(emit, units, force, **target) if emit else None
    points = [
        {"precision": run.precision, "accuracy": run.accuracy, "epochs": len(run.errors), "error": run.errors[-1]}
        for run in runs
    ]
    if as_json:
        print_json(points[0] | {"samples": runs[0].samples, "points": points} | _hardware_entry(figures))
        return
    rows = [
        (run.precision, format.format.width, len(run.errors), f"{run.errors[-1]:.4f}", f"{run.accuracy:.2%}")
        for run, format in zip(runs, formats)
    ]
    print_table(("format", "bits", "epochs", "error", "accuracy"), rows, text_columns=1)
    say(f"\nAccuracy is on {runs[0].samples:,} held-out samples. The outputs are the classes in sorted order.")
    say(f"Wrote {out}; the other commands take its model.h5." if out else "Add -o DIR for the model and its curves.")
    if emit and figures:
        mhz = figures.clock_mhz or 0
        connections = sum(weights.size for weights in runs[0].weights)
        say(
            f"\nWith --units {figures.multipliers // 4}, the machine takes {figures.latency_cycles:,} cycles to "
            f"recognize a sample and {figures.interval_cycles:,} to learn one: at {mhz:g} MHz, "
            f"{mhz * connections / figures.interval_cycles:,.1f} million weight updates a second."
        )
        _say_emitted(emit, figures)


@learn.command(cls=Command)
@click.argument("data")
@click.option("--labels", metavar="FILE", help="Labels, if they are not in the data file.")
@click.option("--label-column", metavar="NAME|N", help="The column that holds the classes.  [default: the last]")
@click.option(
    "--bags", type=int, default=40, show_default=True, metavar="N", help="Bootstrap samples to grow rules on."
)
@click.option(
    "--show",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    metavar="N",
    help="The number of rules to show for each class.",
)
@click.option("--apply", metavar="FILE", help="Print each row's class by saved rules, and learn none.")
@click.option("--lanes", type=int, default=4, show_default=True, metavar="N", help="Elements a cycle in the VHDL.")
@options.destination("FILE", "The JSON file to save the rules in.")
@options.together(_emit, options.seed, options.force, options.strict, options.as_json)
def rules(
    data: str,
    labels: str | None,
    label_column: str | None,
    apply: str | None,
    out: str | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Grow a bagged set of rules from a table with numbers, words and missing values.

    \b
    Examples:
      fxnn learn rules flowers.csv -o rules.json --emit rtl
      fxnn learn rules new_flowers.csv --apply rules.json
      fxnn generate rules.json --data flowers.csv -o classifier
    """
    from fxnn.data.examples import load_examples
    from fxnn.learning import RuleSet, learn_rules
    from fxnn.learning.rules.rule_set import holds_rules
    from fxnn.learning.rules.vhdl import MOST_LANES

    target = _target_options(chosen, chosen["emit"])
    if apply:
        if out or chosen["emit"]:
            raise FxnnError("--apply learns nothing, so it cannot go with -o or --emit.")
        saved = RuleSet.load(apply)
        predicted = saved.predict(load_examples(data, labels, label_column, saved.attributes)).tolist()
        print_json({"predictions": predicted}) if as_json else say("\n".join(map(str, predicted)))
        return
    if out and Path(out).is_file() and not chosen["force"] and not holds_rules(Path(out)):
        raise FxnnError(f"{out}: it exists, and holds no rules. Choose another name, or use --force.")
    if chosen["emit"]:
        check_count("lanes", chosen["lanes"], 1, MOST_LANES)
    examples = load_examples(data, labels, label_column)
    with counting("Growing rules", chosen["bags"]) as advance:
        learnt = learn_rules(examples, bags=chosen["bags"], seed=chosen["seed"], progress=lambda _: advance(1))
    # What was learnt is saved first, so that a refusal to emit cannot lose it.
    if out:
        learnt.save(out)
    kernels = learnt.emit(chosen["emit"], chosen["lanes"], chosen["force"], **target) if chosen["emit"] else None
    if as_json:
        figures = {"accuracy": learnt.accuracy, "samples": sum(map(sum, learnt.confusion)), "rules": len(learnt)}
        print_json(figures | {"classes": learnt.classes, "confusion": learnt.confusion} | _hardware_entry(kernels))
        return
    say(f"The best of {len(learnt):,} rules, with their out-of-bag records:")
    say("".join(f"  {line}\n" for line in learnt.describe(chosen["show"])))
    table = [("", *learnt.classes), *((name, *row) for name, row in zip(learnt.classes, learnt.confusion))]
    print_table(("true class", "predicted", *[""] * (len(learnt.classes) - 1)), table, text_columns=1)
    say(f"\nOut-of-bag accuracy {learnt.accuracy:.2%}. {f'Wrote {out}.' if out else 'Add -o FILE to keep the rules.'}")
    if kernels:
        say(f"\nEach kernel takes {chosen['lanes']} rows of a table in a cycle.")
        _say_emitted(chosen["emit"], kernels)
