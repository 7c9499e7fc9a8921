"""Names layers after the PyTorch modules that they came from, where the file records those."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

_WITH_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "RNN", "LayerNormalization")


def own_name(node: Any) -> str:
    return str(node.name or node.output[0]).strip("/")


def layer_names(nodes: Sequence[Any], producer: str) -> list[str]:
    """A module's name goes to its first node with weights, or to its only one. Its other nodes add their kind."""
    modules = [_module_of(node) if producer == "pytorch" and node.op_type != "Constant" else "" for node in nodes]
    sizes, names = Counter(modules), []
    taken = {own_name(node) for node, module in zip(nodes, modules) if not module}
    for node, module in zip(nodes, modules):
        is_main = (node.op_type in _WITH_WEIGHTS or sizes[module] == 1) and module not in taken
        name = stem = module if is_main else f"{module}.{node.op_type.lower()}"
        number = 1
        while module and name in taken:
            name = f"{stem}_{(number := number + 1)}"
        taken.add(name)
        names.append(name if module else own_name(node))
    return names


def _module_of(node: Any) -> str:
    """The newer exporter lists the modules around a node. The older one has them in its name: /block/block.0/Conv."""
    scopes = next((entry.value for entry in node.metadata_props if entry.key == "pkg.torch.onnx.name_scopes"), "")
    if "batch_norm" in scopes and node.op_type in _WITH_WEIGHTS and node.input[1].endswith(".weight"):
        path = node.input[1].removesuffix(".weight")  # The node has the place of the normalization merged into it.
    elif scopes:
        path = ["", *re.findall(r"'([^']*)'", scopes)[:-1]][-1]
    else:
        parts = node.name.split("/")[1:-1] if node.name.startswith("/") else []
        path = ".".join(part for part, inner in zip(parts, [*parts[1:], ""]) if not inner.startswith(f"{part}."))
    return f"layer{path}" if path[:1].isdigit() else path
