"""The package keeps its shape."""

import ast
import graphlib
import re

from random_networks import random_network
from support import ROOT

from fxnn.engine.steps import STEPS
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.registry import ENTITIES

# Each may import those before it. The first list is of fxnn's own parts, and the others of parts within one.
LAYERS = {
    "fxnn": "_support _core formats shift_add data model graph to_onnx plan config engine to_torch network readers "
    "quantizer hardware npu exporters analysis finetuning vhdl_gen learning demo cli __main__",
    "fxnn.quantizer": "conversions calibrating pixels importing agreeing quantize",
    "fxnn.analysis": "layer_reports results measuring quantizing reports exploring",
    "fxnn.vhdl_gen": "manifest emit framing own_blocks backends testbench tools verilog boards "
    "bus_clock naming packaging architectures generation designs",
}
FILES = [path for folder in ("fxnn", "exporters", "vhdl_gen") for path in (ROOT / folder).rglob("*.py")]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "fxnn" else ("fxnn", *parts)).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_text()) for path in FILES}


def imports_of(module):
    """Those inside functions and those for type checkers count too."""
    names = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            names.update(name if name in TREES or name == "fxnn._core" else node.module for name in inner)
    return {name for name in names if name.split(".")[0] == "fxnn"}


def test_no_import_runs_in_a_circle():
    order = list(graphlib.TopologicalSorter({module: imports_of(module) for module in TREES}).static_order())
    assert order.index("fxnn.formats.reference") < order.index("fxnn.formats.fixed") < order.index("fxnn.cli")


def test_imports_run_down_the_layers():
    def rank(module, package):
        return LAYERS[package].split().index(module.removeprefix(f"{package}.").split(".")[0])

    for package in LAYERS:
        for module in (name for name in TREES if name.startswith(f"{package}.")):
            for used in (name for name in imports_of(module) if name.startswith(f"{package}.")):
                assert rank(used, package) <= rank(module, package), f"{module} imports {used}"


def test_lowering_sees_no_samples_and_no_settings():
    used = {name for module in TREES if module.startswith("fxnn.plan.") for name in imports_of(module)}
    assert used and not any(name.startswith(("fxnn.data.dataset", "fxnn.config", "fxnn.engine")) for name in used)


def test_no_module_reaches_into_the_private_fields_of_a_network():
    private = {name for name in vars(random_network(0)[0]) if name.startswith("_")}
    reaching = {
        module
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in private
    }
    assert reaching == {"fxnn.network.network"}


def test_no_pass_asks_the_kind_of_a_block():
    """A kind may only be written into a name. A region of the address map has a kind too, which is no block's."""
    emitting = ("wiring", "constants", "weight_memories", "address_map")
    passes = [name for name in TREES if name.startswith("fxnn.hardware.")]
    passes += [name for name in TREES if name.startswith("fxnn.vhdl_gen.") and name.split(".")[-1] in emitting]
    assert {"schedule", "skid", "loops", *emitting} <= {name.split(".")[-1] for name in passes}
    for module in passes:
        nodes = list(ast.walk(TREES[module]))
        written = {node.value for node in nodes if isinstance(node, ast.FormattedValue)}
        compared = {inner for node in nodes if isinstance(node, ast.Compare) for inner in ast.walk(node)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and node.attr == "kind" and node not in written - compared:
                is_of_region = ast.unparse(node.value) == ("self" if module.endswith("address_map") else "region")
                assert is_of_region, f"{module} asks for a kind in line {node.lineno}"


# What every back end shares of fxnn.hardware, besides its `targets` and `figures`. The rest is the dataflow back end's.
SHARED_HARDWARE = {
    *("Shell", "Logic", "Memory", "Placement", "Substitute", "Constant", "ceil_log"),
    *("slot_bytes", "STREAM_WIDTHS", "multiplier_words", "remedy_for_misfit", "stop_at_misfit", "misfit_needs"),
    *("Demand", "is_fit", "stop_at_shortfall", "is_video", "slot_width", "MOST_PIXELS"),
}
BACKENDS = "fxnn.vhdl_gen.backends"
WITHIN_A_BACKEND = tuple(f"{BACKENDS}.{path.name}" for path in (ROOT / "vhdl_gen" / "backends").iterdir())


def test_only_the_registry_knows_a_back_end():
    shared = [name for name in TREES if name.startswith(("fxnn.vhdl_gen", "fxnn.cli.hardware", "fxnn.cli.boards"))]
    shared = [name for name in shared if not name.startswith((*WITHIN_A_BACKEND, f"{BACKENDS}.registry"))]
    assert {f"{BACKENDS}.interface", "fxnn.vhdl_gen.generation"} < set(shared)
    for module in shared:
        assert not [name for name in imports_of(module) if name.startswith(WITHIN_A_BACKEND)], module
        for node in (node for node in ast.walk(TREES[module]) if isinstance(node, ast.ImportFrom)):
            if re.match(r"fxnn\.hardware(?!\.targets|\.figures)", node.module):
                assert {alias.name for alias in node.names} <= SHARED_HARDWARE, module


def test_no_back_end_sees_the_float_model():
    for module in (name for name in TREES if name.startswith(BACKENDS)):
        assert "model" not in {node.attr for node in ast.walk(TREES[module]) if isinstance(node, ast.Attribute)}, module


def test_every_primitive_has_a_step_and_an_entity():
    computing = set(p.PRIMITIVES) - {p.Input, p.FloatInput, p.Reshape, p.State}
    assert {p.Dot, *STEPS} == computing
    macros = re.findall(r"macro (\w+)\(s, node", (ROOT / "exporters/c_model/steps.c.j2").read_text())
    assert {primitive.op for primitive in p.PRIMITIVES} - set(macros) == {"vote"}  # Rules have no export.
    assert all(issubclass(primitive, tuple(entity.primitive for entity in ENTITIES)) for primitive in computing)
