"""Bad input gets one clear message and exit 2, and leaves nothing behind."""

import json
import zipfile

import h5py
import numpy as np
import pytest
from support import DATA, DEMO, MODEL, cli, dense, layer, save_h5

import fxnn


def refused(tmp_path, *arguments):
    message = cli("export", *arguments, "-o", tmp_path / "new" / "out", code=2).stderr
    assert "Traceback" not in message and not (tmp_path / "new").exists()
    return message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (MODEL.read_bytes()[:5000], "cut off"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "cut off"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\x80\x04K\x01.", "pickle"),
        (b'{"a": 1}', "no Keras architecture"),
        (b"hello", "not a model file"),
        (DATA.read_bytes(), "no .keras model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_model_files(tmp_path, content, words):
    if content is not None:
        (tmp_path / "model.keras").write_bytes(content)
    message = refused(tmp_path, tmp_path / "model.keras")
    assert "model.keras" in message and words in message


def test_bad_data_and_options(tmp_path):
    np.save(tmp_path / "narrow.npy", np.zeros((5, 63)))
    np.save(tmp_path / "nan.npy", np.full((5, 64), np.nan))
    (tmp_path / "cut.npz").write_bytes(DATA.read_bytes()[:3000])
    for name, words in (
        ("narrow.npy", "63 do not fit"),
        ("nan.npy", "NaN"),
        ("cut.npz", "cut off"),
        ("no.npz", "no such"),
    ):
        message = refused(tmp_path, MODEL, "--data", tmp_path / name)
        assert name in message and words in message
    assert "s16/10" in refused(tmp_path, MODEL, "--precision", "16.10")
    assert "limit of 32" in refused(tmp_path, MODEL, "--precision", "s40/10")
    assert "one or the other" in refused(tmp_path, MODEL, "--precision", "s16/10", "--bits", 4)
    assert "1/255" in refused(tmp_path, *DEMO[:-1], "1/0")
    assert "Did you mean 'vhdl'" in refused(tmp_path, *DEMO, "--format", "vhld")


def test_the_name_of_a_file_does_not_matter(tmp_path):
    save_h5(tmp_path / "really_hdf5.keras", (2,), dense(np.eye(2)))
    (tmp_path / "really_zip.h5").write_bytes(MODEL.read_bytes())
    assert fxnn.load_model(tmp_path / "really_hdf5.keras").input_shapes == [(2,)]
    assert fxnn.load_model(tmp_path / "really_zip.h5").input_shapes == [(64,)]


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_hdf5_that_leads_to_other_files(tmp_path, kind):
    other = save_h5(tmp_path / "other.h5", (2,), dense(np.eye(2)))
    path, name = save_h5(tmp_path / "m.h5", (2,), dense(np.eye(2))), "model_weights/layer0/w0"
    with h5py.File(path, "r+") as file:
        del file[name]
        if kind == "link":
            file[name] = h5py.ExternalLink(other, name)
        elif kind == "storage":
            file.create_dataset(name, (2, 2), "f4", external=[(other, 0, 16)])
        else:
            layout = h5py.VirtualLayout((2, 2), "f4")
            layout[:] = h5py.VirtualSource(str(other), name, (2, 2))
            file.create_virtual_dataset(name, layout)
    assert "leads to another file" in refused(tmp_path, path)
    assert "leads to another file" in refused(tmp_path, MODEL, "--data", path)


def test_limits(tmp_path, monkeypatch):
    path = save_h5(tmp_path / "m.h5", (2,), dense(np.eye(2)))
    with h5py.File(path, "r+") as file:
        file.create_dataset("hollow", (1 << 20, 1 << 20), "f4", chunks=(16, 16))
    assert "past the limit of 4 GiB" in refused(tmp_path, path)
    assert "past the limit of 16 GiB" in refused(tmp_path, MODEL, "--data", path)

    with (tmp_path / "huge.keras").open("wb") as file:
        file.truncate(5 << 30)
    assert "past the limit of 4 GiB" in refused(tmp_path, tmp_path / "huge.keras")

    with zipfile.ZipFile(tmp_path / "bomb.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", bytes(65 << 20))
    assert "config.json has" in refused(tmp_path, tmp_path / "bomb.keras")

    entry = {"class_name": "Dropout", "config": {}}
    (tmp_path / "long.json").write_text(json.dumps({"class_name": "Sequential", "config": [entry] * 5001}))
    assert "limit of 5,000" in refused(tmp_path, tmp_path / "long.json")
    for _ in range(18):
        entry = {"class_name": "Sequential", "config": [entry]}
    (tmp_path / "deep.json").write_text(json.dumps(entry))
    assert "limit of 16 levels" in refused(tmp_path, tmp_path / "deep.json")

    assert "values a sample" in refused(tmp_path, save_h5(path, (4, 4, 1), layer("UpSampling2D", size=[10**6, 10**6])))
    of_any_size = save_h5(path, (None, None, 4), dense(np.eye(4)))
    assert "limit" in refused(tmp_path, of_any_size, "--input-shape", "1000000,1000000,4")


def test_a_name_sends_no_control_codes_to_the_terminal(tmp_path):
    path = save_h5(tmp_path / "m.h5", (1,), dense([[1]], name="a\x07b"))
    assert "a?b" in cli("inspect", path).stdout
