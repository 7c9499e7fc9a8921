"""Exports a quantized network."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, check_choice, check_count, warn
from fxnn._support.files import PathLike
from fxnn._support.identifiers import own_name
from fxnn._support.progress import reporting
from fxnn._support.publishing import publish
from fxnn.data.dataset import Dataset, for_user
from fxnn.exporters.c_model.files import c_model_files
from fxnn.exporters.contents import gather
from fxnn.exporters.options import Options
from fxnn.exporters.writers import C_MODEL, FORMATS, MODEL_FORMATS
from fxnn.graph.graph import first_of
from fxnn.graph.primitives import Input, Rescale, Threshold, Vote
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import as_quantized

MAX_VECTOR_VALUES = 1 << 27


@reporting("Exporting")
def export(
    network: Network,
    folder: PathLike,
    formats: Iterable[str] | str = ("vhdl", "mem"),
    *,
    vectors: int = 0,
    x: Any = None,
    name: str | None = None,
    stream: bool = False,
    force: bool = False,
    **options: Any,
) -> list[Path]:
    """Writes a network's weights, biases, scales and tables as memory files and packages, and returns their paths.

    Args:
        network: A result of `quantize`, `finetune` or `load`.
        folder: Where the files and their manifest go.
        formats: Any of "vhdl", "mem", "coe", "mif", "hex", "lattice", "sv", "c", "c-model", "json", "npz", "onnx" and
            "qonnx".
        vectors: Adds test vectors, which are every layer's codes for so many samples.
        x: The samples for those. By default they are random.
        name: Takes the place of the model's name in the files' names, and goes before each layer's. Two exports can
            then share a project.
        stream: Whether the C model keeps its past from call to call, as a stream's design does.
        force: Whether to replace files that an earlier export did not write.
        **options: The memory layout, as in `fxnn export --help`: `order`, `pack`, `banks`, `bias_as_weight`,
            `pad_depth`, `single_image`, `radix`, `sfixed`, `values` and `flat`.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> paths = fxnn.export(network, "memories", formats=["coe"], pack=4)
        >>> "hidden_weights.coe" in [path.name for path in paths]
        True
    """
    integer = as_quantized(unwrapped(network, "export"))
    chosen = Options.of(options)
    names = format_names(formats)
    has_scales = any(node.meaning or isinstance(node, Rescale | Threshold) for node in integer.graph.nodes)
    if chosen.values == "real" and has_scales:
        raise FxnnError(
            "this model's scales lie in its multipliers and thresholds, so its constants have no real values of their "
            "own. Leave out --values real."
        )
    traces = integer.trace(sample_inputs(integer, x, vectors)) if vectors else None
    contents = gather(integer, chosen, traces, None if name is None else own_name(name))
    packages = [package for package in (contents.package, contents.vectors) if package]
    memories = {
        memory.name: {
            "depth": memory.depth,
            "width": memory.width,
            "signed": memory.signed,
            "per_word": memory.pack,
        }
        for package in packages
        for memory in package.memories
    }
    holders = {
        part["memory"]: constant for constant in contents.manifest["constants"].values() for part in constant["parts"]
    }
    files: dict[str, Iterable[bytes]] = {}
    entries: dict[str, dict[str, Any]] = {}
    stem = contents.package.name.removesuffix("_params")
    if C_MODEL in names:
        for file, text in c_model_files(integer, stem, stream or integer.needs_a_stream).items():
            files[file], entries[file] = [text], {"format": C_MODEL, "memories": []}
    for kind in (kind for kind in names if kind in MODEL_FORMATS):
        file = stem + MODEL_FORMATS[kind].extension
        files[file] = [network.to_onnx(MODEL_FORMATS[kind].form).SerializeToString()]
        entries[file] = {"format": kind, "memories": []}
    for kind, package in itertools.product((kind for kind in names if kind in FORMATS), packages):
        format = FORMATS[kind]
        if format.is_package:
            file = package.name + format.extension
            files[file] = format.write(package, chosen)
            entries[file] = {"format": kind, "memories": [memory.name for memory in package.memories]}
            continue
        is_image = chosen.single_image and package is contents.package
        for memory in package.memories:
            file = memory.name + format.extension
            files[file] = format.write(memory, chosen)
            held = {} if is_image else {key: holders[memory.name][key] for key in ("layer", "shape", "order")}
            entries[file] = {"format": kind, "memory": memory.name} | held | memories[memory.name]
    manifest = contents.manifest | {"options": vars(chosen), "memories": memories, "files": entries}
    return publish(Path(folder), files, manifest, force)


def format_names(formats: Iterable[str] | str) -> list[str]:
    words = formats.split(",") if isinstance(formats, str) else formats
    names = list(
        dict.fromkeys(filter(None, (str(word).strip().lower().lstrip(".").replace("_", "-") for word in words)))
    )
    for name in names or [""]:
        check_choice("file format", name, [*FORMATS, *MODEL_FORMATS, C_MODEL])
    return names


def sample_inputs(network: IntegerNetwork, x: Any, count: int) -> Dataset:
    """The first samples of x; without any, seeded random ones over each input's whole range."""
    values = sum(tensor.size for tensor in network.graph.layer_results.values())
    check_count("for this network, the number of test vectors", count, 1, max(MAX_VECTOR_VALUES // values, 1))
    if isinstance(x, Dataset) and list(x.shapes) != network.input_shapes:  # They are patches.
        x = None
    if x is None and (vote := first_of(network.graph.nodes, Vote)):
        x = vote.voting.probing_rows(count)
    elif x is None:
        random = np.random.default_rng(0)
        x = for_user([random_values(node, count, random) for node in network.graph.inputs])
    data = network.samples(x)
    if not len(data):
        raise FxnnError(f"{data.source} has no samples to make test vectors from.")
    if len(data) < count:
        cause = f"There are only {len(data):,} samples, and so that many test vectors."
        warn(note("fewer-vectors", cause, file=data.source if data.is_from_file else None))
    return data.take(np.arange(min(count, len(data))))


def random_values(node: Input, count: int, random: np.random.Generator) -> np.ndarray:
    codes = random.integers(node.format.min_code, node.format.max_code, (count, *node.shape), endpoint=True)
    return node.real_values(codes)
