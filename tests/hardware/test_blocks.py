"""What holds for all blocks: each has a bench, a latency that its entity checks, and passes that leave it as it was."""

import ast
import dataclasses
import re
import runpy
import sys
from pathlib import Path

import pytest
from block_bench import SHALLOW, tensor
from support import DEMO, cli, need

from fxnn.graph import primitives as p
from fxnn.hardware import blocks
from fxnn.hardware.blocks import registry
from fxnn.hardware.blocks.movement.fifo import fifo
from fxnn.hardware.blocks.movement.ports import input_port, output_port
from fxnn.hardware.blocks.movement.skid import with_skids
from fxnn.hardware.design import Block, Stream, Timing, Trait
from fxnn.hardware.schedule import add_buffers
from fxnn.vhdl_gen.emit.rendering import BLOCKS

# Parts of testbenches, the backpropagation machine, which is tested with learning, and the NPU, in tests/npu.
_WITHOUT_BENCH = ("fxnn_tb_", "fxnn_backprop", "fxnn_number_", "fxnn_npu", "fxnn_product_pair")
_WITHOUT_BENCH += ("fxnn_spram", "fxnn_flash", "fxnn_sdram", "fxnn_axi_master", "fxnn_block_ram_port")


def test_every_entity_has_a_bench():
    """The fixture `bench` fails a test that does not run the entity of its name."""
    entities = {name for path in BLOCKS.glob("*.vhd") for name in re.findall(r"(?mi)^entity (\w+)", path.read_text())}
    benches = {
        node.name.removeprefix("test_")
        for path in Path(__file__).parent.glob("test_*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and "bench" in [argument.arg for argument in node.args.args]
        if node.name.startswith("test_")
    }
    assert benches == {name for name in entities if not name.startswith(_WITHOUT_BENCH)}


def test_a_wrong_latency_in_python_stops_the_simulation_and_names_the_entity(tmp_path, monkeypatch):
    need("ghdl")
    monkeypatch.setattr("fxnn.hardware.blocks.movement.fifo.ring_delay", lambda target: 5)
    cli("generate", *DEMO, "--clock-mhz", 50, "-o", tmp_path)
    assert "fxnn_fifo has a latency of 2, but LATENCY is 6." in cli("verify", tmp_path, code=1).stderr


def test_a_block_needs_no_latency(tmp_path):
    need("ghdl")
    cli("generate", *DEMO, "-o", tmp_path)
    top = tmp_path / "digits_top.vhd"
    text, count = re.subn(r",\s*LATENCY *=> \d+", "", top.read_text())
    top.write_text(text)
    assert count and "LATENCY" not in text
    cli("verify", tmp_path, "--samples", 2)


def chain(*traits):
    """Between two ports, a FIFO and then a block of an unknown kind for each of these traits."""
    first = input_port("x", Stream(4, 1, 8, True))
    made = [first, fifo("x", first.output, SHALLOW, 4, 2)]
    for each in traits:
        source = made[-1].output
        made.append(Block("new", "x", "", {}, [source], dataclasses.replace(source), Timing(8, 1), traits=each))
    return [*made, output_port("x", made[-1].output)]


@pytest.mark.parametrize(
    ("traits", "kinds"),
    [
        ((Trait.NONE, Trait.NONE), "skid new skid new"),
        ((Trait.NONE, Trait.NEEDS_NO_SKID), "skid new new"),
        ((Trait.SHARES_SKID, Trait.JOINS_STAGE, Trait.SHARES_SKID, Trait.NONE), "skid new new new skid new"),
    ],
)
def test_skids_go_by_traits(traits, kinds):
    assert [block.kind for block in with_skids(chain(*traits))[2:-1]] == kinds.split()


def test_passes_return_new_blocks_and_none_can_be_changed():
    given = chain(Trait.NONE)
    _, ring, skid, reader, _ = with_skids(add_buffers(given, SHALLOW)[0])
    assert ring.generics["DEPTH"] == 8 and reader.inputs == (skid.output,)
    assert "DEPTH" not in given[1].generics and not given[1].memories and given[2].inputs == (given[1].output,)
    with pytest.raises(dataclasses.FrozenInstanceError):
        reader.traits = Trait.STARTS_LATE
    with pytest.raises(TypeError):
        ring.generics["DEPTH"] = 2


def test_a_new_module_is_found_by_itself(tmp_path, monkeypatch):
    (tmp_path / "trial.py").write_text(
        "from fxnn.graph.primitives import Reshape\nfrom fxnn.hardware.blocks.entity import Entity, any_lanes\n"
        "ENTITY = Entity(Reshape, any_lanes, None)\n"
    )
    monkeypatch.setattr(blocks, "__path__", [*blocks.__path__, str(tmp_path)])
    foldings_of = runpy.run_path(registry.__file__)["foldings_of"]
    del sys.modules[f"{blocks.__name__}.trial"], blocks.trial
    assert [folding.lanes for folding in foldings_of(p.Reshape("", (tensor(6),), (2, 3)), SHALLOW)] == [1, 2, 3, 6]
