"""Loaders of any kind, and live PyTorch modules."""

import importlib.util
import itertools
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support import ROOT, demo, dense, model_of, quantize, shared_model

import fxnn
from fxnn.data import spool

FORMS = {
    "tuples": lambda x, y: (x, y),
    "lists with weights": lambda x, y: [x, y, np.ones(len(x))],
    "dictionaries": lambda x, y: {"image": x, "label": y, "index": np.arange(len(x))},
    "a dictionary and labels": lambda x, y: ({"image": x}, y),
}


def batches_of(x, y, form=FORMS["tuples"], size=64):
    return (form(x[start : start + size], y[start : start + size]) for start in range(0, len(x), size))


@pytest.fixture(scope="module")
def network():
    return quantize(*demo()[:2], 4)


@pytest.mark.parametrize("form", FORMS)
def test_batches_of_any_form_give_the_figures_of_arrays(network, form):
    _, x, y = demo()
    assert fxnn.evaluate(network, batches_of(x, y, FORMS[form])) == fxnn.evaluate(network, x, y)
    assert np.array_equal(network.predict(batches_of(x, y, FORMS[form])), network.predict(x))


@pytest.mark.parametrize("form", [lambda x, y: x, lambda x, y: [x], lambda x, y: {"image": x}])
def test_batches_with_no_labels(network, form):
    _, x, y = demo()
    assert fxnn.evaluate(network, batches_of(x, y, form)) == fxnn.evaluate(network, x)


def test_data_frames_in_batches_go_by_their_columns_names():
    pandas = pytest.importorskip("pandas")
    model, x, y = demo()
    frame = pandas.DataFrame(x.reshape(len(x), -1)).add_prefix("pixel")
    network, backwards = quantize(model, batches_of(frame, y), 4), frame.iloc[:, ::-1]
    assert fxnn.evaluate(network, batches_of(backwards, y)) == fxnn.evaluate(network, x, y)
    assert np.array_equal(network.predict(iter([backwards[:70], frame[70:]])), network.predict(x))


def test_labels_that_may_not_match_the_batches_are_refused(network):
    _, x, y = demo()
    with pytest.raises(fxnn.FxnnError, match="labels of their own"):
        fxnn.evaluate(network, batches_of(x[::-1], y[::-1]), y)


def test_a_data_set_that_was_never_batched(network):
    _, x, y = demo()
    assert fxnn.evaluate(network, zip(x, y)) == fxnn.evaluate(network, x, y)


def test_several_inputs_go_by_name_or_by_order():
    model, (wide, deep), y = shared_model("housing_concat_k3_h5")
    network, y = quantize(model, [wide, deep]), y[: len(wide)]
    expected = fxnn.evaluate(network, [wide, deep], y)
    named = {"deep_input": deep, "wide_input": wide}
    for batch in ((wide, deep, y), ((wide, deep), y), (named, y), named | {"target": y}):
        assert fxnn.evaluate(network, iter([batch])) == expected
    with pytest.raises(fxnn.FxnnError, match="Call them wide_input, deep_input"):
        fxnn.evaluate(network, iter([{"a": wide, "b": deep}]))


def test_a_loader_that_fills_one_buffer_again_and_again(network):
    _, x, _ = demo()

    def refilled(buffer):
        for start in range(0, 800, 100):
            buffer[:] = x[start : start + 100]
            yield buffer

    assert np.array_equal(network.predict(refilled(x[:100].copy())), network.predict(x[:800]))


def test_calibration_reads_only_what_it_needs_unless_the_classes_come_in_turn():
    model, x, y = demo()
    endless = itertools.cycle(batches_of(x, y, size=100))
    counted = itertools.count()
    quantize(model, (batch for batch, _ in zip(endless, counted)))
    assert next(counted) == 10
    order = np.argsort(y).repeat(3)
    network = quantize(model, batches_of(x[order], y[order]))
    assert set(y[order][network.calibration_indices]) == set(range(10))


@pytest.mark.long
def test_a_large_loader_is_not_held_in_memory(tmp_path, monkeypatch):
    kernel = np.random.default_rng(0).normal(size=(2048, 3))
    model = model_of(tmp_path, (2048,), dense(kernel, activation="softmax"))

    def loader(batches):
        for seed in range(batches):
            x = np.random.default_rng(seed).random((256, 2048), np.float32) - 0.5
            yield x, (x @ kernel).argmax(axis=1)

    network = quantize(model, loader(2))
    in_memory = fxnn.evaluate(network, loader(100))
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 1 << 22)
    tracemalloc.start()
    spooled = fxnn.evaluate(network, loader(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert spooled == in_memory and spooled.samples == 25_600 and peak < 0.4 * 25_600 * 2048 * 4


def test_spooled_rows_reach_another_process_whole(monkeypatch):
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 0)
    rows, collected = np.arange(24).reshape(6, 4), spool.Spool()
    for batch in np.split(rows, 3):
        collected.add(batch)
    assert np.array_equal(pickle.loads(pickle.dumps(collected.rows())), rows)


@pytest.mark.long
def test_a_tf_data_set(network):
    tf = pytest.importorskip("tensorflow")
    _, x, y = demo()
    data = tf.data.Dataset.from_tensor_slices({"image": x, "label": y}).batch(100).filter(lambda batch: True)
    assert fxnn.evaluate(network, data) == fxnn.evaluate(network, x, y)


@pytest.mark.parametrize("case", ["a_module_and_its_loader", "two_inputs_and_refusals"])
@pytest.mark.long
def test_live_pytorch_modules(case):
    """PyTorch does not share a process with TensorFlow well."""
    if not all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
        pytest.skip("needs PyTorch and onnxscript")
    run = subprocess.run([sys.executable, ROOT / "tests/helpers/torch_cases.py", case], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
