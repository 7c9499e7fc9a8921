"""One self-contained HTML page about a quantized network."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jinja2
import numpy as np

from fxnn._support.diagnostics import as_flag
from fxnn._support.geometry import shape_text
from fxnn._support.version import VERSION
from fxnn.analysis.layer_reports import layer_table, steps_table
from fxnn.analysis.reports import wording
from fxnn.analysis.reports.images import Picture
from fxnn.analysis.results import Evaluation, SweepPoint, doubts_of, figure_lines
from fxnn.graph import primitives as p
from fxnn.graph.graph import first_of
from fxnn.network.layer_formats import formats_of, memory_summary
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.calibrating.statistics.spread import Spread

_BINS = 60


class Subject(NamedTuple):
    """The network that a page details, with its full evaluation."""

    network: QuantizedNetwork
    result: Evaluation
    calibration: Calibration
    images: list[list[Picture]]


def render(
    subject: Subject, summary: str, points: Sequence[SweepPoint], plots: Mapping[str, bytes], hardware_line: str
) -> str:
    """`plots` are pictures, by what each sets accuracy against."""
    network, result, calibration, images = subject
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fxnn.analysis.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    observed = calibration.layers
    # A report is passed on, so it does not say where the user's files are.
    said = (*network.diagnostics, *result.diagnostics, *doubts_of(points[0]))
    return environment.get_template("page.html.j2").render(
        version=VERSION,
        name=network.model.name,
        summary=summary,
        result=result,
        figures=[*figure_lines(result), memory_summary(network)],
        notes=[*dict.fromkeys(replace(each, file=None).text(as_flag) for each in said), *result.findings],
        rules=f"{wording.WIDTH_RULES}\n{hardware_line}",
        plots={name: base64.b64encode(image).decode() for name, image in plots.items()},
        images=images,
        sweep_table=wording.sweep_table(points),
        layer_table=layer_table(result.layers),
        steps_table=steps_table(result.layers),
        topology=_topology(network),
        histograms=[
            {"report": report}
            | _histogram(
                observed[report.layer].after.scaled(network.equalization_of(report.layer)),
                network.graph.layers[report.layer],
            )
            for report in result.layers
        ],
    )


def _topology(network: QuantizedNetwork) -> list[dict[str, Any]]:
    """A row for each layer, with the rows that it reads."""
    graph, rows = network.graph, []
    numbers = {name: number for number, name in enumerate(graph.layers)}
    for name, nodes in graph.layers.items():
        layer = network.model.by_name.get(name)
        formats = formats_of(name, nodes)
        kinds = [kind for _, kind in layer.origins if kind != "Activation"] if layer else ["class"]
        if layer and layer.activation:
            kinds.append(layer.activation.name)
        parts = {
            "weights": formats.weights,
            "bias": formats.bias,
            "sum": formats.accumulator,
            "table of": formats.table,
        }
        rows.append(
            {
                "name": name,
                "kind": "softmax" if first_of(nodes, p.Softmax) else " + ".join(kinds),
                "output": f"{shape_text(nodes[-1].result.shape)}, {formats.output}",
                "formats": ", ".join(f"{key} {value}" for key, value in parts.items() if value),
                "sources": sorted(
                    {numbers[graph.producers[s].layer] for n in nodes for s in n.sources} - {numbers[name]}
                ),
            }
        )
    return rows


def _histogram(spread: Spread, nodes: list[p.Primitive]) -> dict[str, Any]:
    """Bar heights on a log scale, and where the format's range lies among them; all from 0 to 1."""
    assert spread.sample is not None
    tensor = nodes[-1].result
    least, greatest = tensor.values(np.array([tensor.format.min_code, tensor.format.max_code])).tolist()
    low, high = min(least, float(spread.low.min())), max(greatest, float(spread.high.max()))
    counts, _ = np.histogram(spread.sample.astype(np.float64), _BINS, (low, high))
    return {
        "bars": (np.log1p(counts) / np.log1p(counts.max())).tolist(),
        "start": (least - low) / (high - low),
        "end": (greatest - low) / (high - low),
        "low": low,
        "high": high,
    }
