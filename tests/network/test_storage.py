import dataclasses
import json

import h5py
import numpy as np
import pytest
from random_networks import random_network
from support import DEMO, MODEL, SAMPLES, assert_same, cli, cli_json, contents, demo, quantize

import fxnn
from fxnn.graph.primitives import PRIMITIVES
from fxnn.model.operations import Linear, Operation
from fxnn.network import storage
from fxnn.network.network import unwrapped
from fxnn.network.schema import FORMAT_VERSION, NAMES, RECORDS, Record


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.long_after(10)
def test_round_trip(tmp_path, seed):
    network, x = random_network(seed)
    network.save(tmp_path / "a.fxnn")
    loaded = fxnn.load(tmp_path / "a.fxnn")
    assert_same(loaded.predict(x), network.predict(x))
    assert_same(loaded.model.predict(x[6:]), network.model.predict(x[6:]))
    assert (loaded.notes, loaded.parameter_bits) == (network.notes, network.parameter_bits)


def test_a_later_version_is_refused(tmp_path):
    quantize(demo()[0], input_range="-1..1").save(tmp_path / "net.fxnn")
    with h5py.File(tmp_path / "net.fxnn", "r+") as file:
        file.attrs["fxnn_format_version"] = 99
    with pytest.raises(fxnn.FxnnError, match=r"version is 99.*Upgrade"):
        fxnn.load(tmp_path / "net.fxnn")


def test_commands_take_a_saved_network(tmp_path):
    saved = tmp_path / "net.fxnn"
    bits = cli_json("quantize", *DEMO, "--bits", 5, "-o", saved)["parameter_bits"]
    assert cli_json("eval", saved, *DEMO[1:])["parameter_bits"] == bits
    assert cli_json("eval", saved, *DEMO[1:], "--bits", 9) == cli_json("eval", *DEMO, "--bits", 9)
    assert cli_json("sweep", saved, *DEMO[1:], "--bits", 5)["points"][0]["parameter_bits"] == bits
    assert "s5/" in cli("inspect", saved).stdout
    cli("export", saved, "-o", tmp_path / "a")
    cli("export", *DEMO, "--bits", 5, "-o", tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_quantize_keeps_the_users_files(tmp_path):
    (tmp_path / "model.keras").write_bytes(MODEL.read_bytes())
    for force in ([], ["--force"]):
        cli("quantize", tmp_path / "model.keras", "-o", tmp_path / "model.keras", *force, code=2)
    assert (tmp_path / "model.keras").read_bytes() == MODEL.read_bytes()


def test_a_saved_network_is_never_requantized_in_silence(tmp_path):
    cli("quantize", *DEMO, "--bits", 6, "-o", tmp_path / "n.fxnn")
    again = ["export", tmp_path / "n.fxnn", "--bits", 5, "-o", tmp_path / "out"]
    assert "requantize" in cli(*again, code=2).stderr and "requantize" in cli(*again, *DEMO[1:]).stderr


def test_the_schema_names_every_class_and_field():
    assert set(NAMES) >= {*PRIMITIVES, *Operation.__subclasses__(), *Linear.__subclasses__()}
    stored = json.loads((SAMPLES / f"schema_v{FORMAT_VERSION}.json").read_text())
    assert {name: " ".join(sorted(record.attributes)) for name, record in RECORDS.items()} == stored
    # `reread` is code, a `file` is private, and a stream is stored as the `framed` network that it came from.
    not_stored = {"reread", "file", "framed", "steps_per_cycle", "hop"}
    for name, (cls, attributes) in RECORDS.items():
        fields = {field.name for field in dataclasses.fields(cls) if field.init} - not_stored
        assert set(attributes.values()) == fields, name


def test_a_class_and_its_field_can_be_renamed_under_a_stored_file(monkeypatch):
    @dataclasses.dataclass
    class Listed:
        title: str
        kind: str
        shape: tuple
        parameters: int
        weight_range: tuple
        problem: str
        former_name: str = ""

    before = fxnn.load(SAMPLES / "network_v1.fxnn").model.summary
    monkeypatch.setitem(RECORDS, "SourceLayer", Record(Listed, RECORDS["SourceLayer"].attributes | {"name": "title"}))
    after = fxnn.load(SAMPLES / "network_v1.fxnn").model.summary
    assert before and [layer.title for layer in after] == [layer.name for layer in before]


def test_a_file_whose_parts_do_not_fit_together_is_refused(tmp_path):
    network = unwrapped(quantize(*demo()[:2]))
    first, *others = network.model.layers
    other = dataclasses.replace(network.model, layers=(first, *(dataclasses.replace(x, shape=(3,)) for x in others)))
    storage.save(
        dataclasses.replace(network, plan=dataclasses.replace(network.plan, model=other)), tmp_path / "net.fxnn"
    )
    with pytest.raises(fxnn.FxnnError, match="do not fit together"):
        fxnn.load(tmp_path / "net.fxnn")


def test_a_file_that_describes_something_else_is_refused(tmp_path):
    with h5py.File(tmp_path / "net.fxnn", "w") as file:
        file.attrs["fxnn_format_version"] = FORMAT_VERSION
        file["description"] = np.frombuffer(b'{"class": "Verdict"}', np.uint8)
    with pytest.raises(fxnn.FxnnError, match="describes no network"):
        fxnn.load(tmp_path / "net.fxnn")
