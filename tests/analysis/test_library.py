"""Python does what the command does, and its results read well in a notebook."""

import html.parser

import numpy as np
import pytest
from matplotlib.figure import Figure
from random_networks import random_network
from simulation import proven
from support import DATA, DEMO, MODEL, SAMPLES, cli, cli_json, demo, dense, layer, model_of, need, quantize, save_h5

import fxnn
from fxnn.network.network import unwrapped

NAME = "<script>$a$&amp;"


def test_arguments_give_the_file_that_options_do(tmp_path):
    cli("quantize", *DEMO, "--raw-input", "--scaling", "tensor", "--output", "class", "-o", tmp_path / "a.fxnn")
    data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
    network = fxnn.quantize(MODEL, data, raw_input=True, scaling="tensor", output="class")
    network.save(tmp_path / "b.fxnn")
    assert (tmp_path / "a.fxnn").read_bytes() == (tmp_path / "b.fxnn").read_bytes()
    assert quantize(MODEL, bits=8, input_range=(0, 100)).input_formats[0].frac_bits == 1
    with pytest.raises(fxnn.FxnnError, match="Leave out y"):
        fxnn.evaluate(network, data, demo()[2])


@pytest.mark.long
def test_a_sweep_takes_widths_as_text_and_its_verdict_can_be_followed():
    sweep = fxnn.sweep(MODEL, fxnn.load_data(DATA, MODEL, scale=1 / 16), bits="2..4")
    points = cli_json("sweep", *DEMO, "--bits", "2..4")["points"]
    assert [(point.bits, point.accuracy) for point in sweep] == [(each["bits"], each["accuracy"]) for each in points]
    for max_loss in (1, 30):
        printed = cli("sweep", *DEMO, "--bits", "2..4", "--max-loss", max_loss).stdout
        advised = printed.split("the same data and settings, with ")[1].split(".")[0].split()
        assert cli_json("eval", *DEMO, *advised)["accuracy"] == sweep.narrowest(max_loss).accuracy
    with pytest.raises(fxnn.FxnnError, match=r"like 2\.\.16"):
        fxnn.sweep(*demo(), bits="4..2")


@pytest.mark.long
def test_verify_and_synthesize(tmp_path):
    need("ghdl", "yosys")
    network = quantize(model_of(tmp_path, (2,), dense([[1, -2], [3, 1]])), precision="s6/2")
    figures, rtl = fxnn.generate(network, tmp_path / "rtl"), tmp_path / "rtl"
    result = fxnn.verify(rtl, [[1, 2], [0, -1], [3, 3]])
    assert result and (result.samples, result.latency_cycles) == (3, figures.latency_cycles)
    assert fxnn.synthesize(str(rtl), family="ice40").family == "ice40"
    text = (rtl / "m_axis.vec").read_text()
    (rtl / "m_axis.vec").write_text(text[:-2] + "10"[int(text[-2])] + "\n")
    assert not fxnn.verify(rtl)


class Shown(html.parser.HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
def test_results_are_short_in_text_and_tables_in_html(tmp_path):
    random = np.random.default_rng(0)
    model = model_of(tmp_path, (4,), dense(random.normal(size=(4, 3)), name=NAME, activation="softmax"))
    x = random.normal(size=(300, 4))
    network, sweep = fxnn.quantize(model, x), fxnn.sweep(model, x, bits="4,8", per_layer=True)
    search = fxnn.search(model, x, max_loss=5)
    for thing in (model, network, fxnn.evaluate(network, x), sweep, search, fxnn.generate(network, tmp_path / "rtl")):
        shown = Shown(thing)
        assert repr(thing).startswith(f"<fxnn.{type(thing).__name__}") and len(repr(thing)) < 130
        assert "table" in shown.tags and shown.tags <= {"table", "tr", "th", "td", "p", "span"}
        assert NAME in "".join(shown.pieces) and all(piece.count("$") < 2 for piece in shown.pieces)
    assert len(repr(sweep[0])) < 160
    left, right = Figure().subplots(1, 2)
    assert sweep.plot(left).lines[0].get_xdata().tolist() == [4, 8]
    assert search.plot(right).get_xlabel() == "parameter bits"


@pytest.mark.parametrize("output", ["logits", "class"])
def test_a_saved_network_takes_another_output(tmp_path, output):
    model, x, _ = demo()
    scores, wanted = quantize(model, x), quantize(model, x, output=output)
    assert np.array_equal(scores.with_output(output).predict(x), wanted.predict(x))
    assert np.array_equal(
        wanted.with_output("class").with_output("logits").predict(x), scores.with_output("logits").predict(x)
    )
    scores.save(tmp_path / "net.fxnn")
    cli("generate", tmp_path / "net.fxnn", "--output", output, "-o", tmp_path / "rtl")
    assert np.array_equal(fxnn.load(tmp_path / "rtl" / "network.fxnn").predict(x), wanted.predict(x))
    with pytest.raises(fxnn.FxnnError, match="no scores"):
        wanted.with_output("scores")


def test_logits_reach_past_a_sigmoids_table(tmp_path):
    model = model_of(tmp_path, (1,), dense([[9, -2]], activation="sigmoid"), layer("Reshape", target_shape=[2, 1]))
    x = np.linspace(-4, 4, 33)[:, None]
    logits = quantize(model, x).with_output("logits")
    assert np.allclose(logits.predict(x), (x * [9, -2])[..., None], atol=0.3)
    proven(logits, tmp_path / "rtl", samples=6)


def test_an_imported_network_takes_another_output():
    network, x = fxnn.quantize(SAMPLES / "int8.tflite"), np.random.default_rng(0).random((50, 4))
    logits = network.with_output("logits").predict(x)
    assert np.array_equal(logits, fxnn.quantize(SAMPLES / "int8.tflite", output="logits").predict(x))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.long_after(10)
def test_any_networks_logits_have_its_models_shapes(seed):
    network = random_network(seed, widest=5, longest=3)[0]
    logits = unwrapped(network.with_output("logits"))
    assert [tensor.shape for tensor in logits.graph.outputs] == network.model.output_shapes


def test_a_head_that_a_later_layer_reads_cannot_be_dropped(tmp_path):
    layers = dense(np.eye(2), name="a", activation="sigmoid"), dense(np.eye(2), name="b")
    model = fxnn.load_model(save_h5(tmp_path / "m.h5", (2,), *layers), outputs="a, b")
    with pytest.raises(fxnn.FxnnError, match="'a': later layers need its sigmoid"):
        quantize(model, input_range="-1..1").with_output("logits")


def test_errors_list_only_the_models_own_names():
    for level, names in (("layers", "pixels, hidden, digit"), ("types", "InputLayer, Dense")):
        with pytest.raises(fxnn.FxnnError, match=f"Choose from: {names}.$"):
            quantize(MODEL, config={level: {"zzz": {"weights": 4}}})


def test_a_log_softmax_is_a_head_like_any_other(tmp_path):
    random = np.random.default_rng(0)
    kernel, x = random.normal(size=(8, 5)) * 4, random.normal(size=(400, 8))
    plain, ending = (model_of(tmp_path, (8,), dense(kernel, activation=name)) for name in ("linear", "log_softmax"))
    scores, logits = quantize(ending, x, 6), quantize(plain, x, 6).predict(x)
    assert np.array_equal(scores.predict(x).argmax(axis=1), logits.argmax(axis=1))
    for network in (scores.with_output("logits"), quantize(ending, x, 6, output="logits")):
        assert np.array_equal(network.predict(x), logits) and fxnn.evaluate(network, x).snr_db > 25
        assert not any(node.op in ("softmax", "lookup") for node in unwrapped(network).graph.nodes)


def test_a_regression_has_no_head_to_drop(tmp_path):
    model, x = model_of(tmp_path, (1,), dense([[3]])), np.linspace(-1, 1, 50)[:, None]
    assert fxnn.evaluate(quantize(model, x, output="logits"), x, 3 * x + 0.1).rmse == pytest.approx(0.1, rel=0.1)


def test_values_that_wrap_are_not_called_too_coarse():
    model, x, y = demo()
    findings = fxnn.evaluate(quantize(model, precision="ap_fixed<8,3>"), x, y).findings
    assert {finding.layer for finding in findings if "overflows in" in finding.cause} == {"hidden", "digit"}


@pytest.mark.parametrize("scaling, has_range", [("tensor", False), ("channel", True)])
def test_the_key_explains_a_range_only_where_the_table_has_one(scaling, has_range):
    table, key = cli("eval", *DEMO, "--scaling", scaling).stdout.split("A format such as")
    assert (".." in table) == ("each channel has its own binary point" in key) == has_range


def test_a_regression_is_not_said_to_lose_accuracy(tmp_path):
    model = model_of(tmp_path, (2,), dense([[0.3], [-0.7]]))
    x = np.random.default_rng(0).normal(size=(50, 2))
    network = quantize(model, x, bits=4, max_loss=0)
    result = fxnn.evaluate(network, x)
    assert f"error {result.loss:.2f}%" in repr(result)
    assert network.diagnostics[-1].code == "over-max-loss" and "accuracy" not in network.notes[-1]


@pytest.mark.parametrize("output", ["scores", "logits"])
def test_quantizing_runs_the_float_model_once_and_checks_as_evaluate_does(output, monkeypatch):
    model, walked, walk = demo()[0], [], fxnn.Model.walk
    x = np.random.default_rng(0).random((300, 64))
    monkeypatch.setattr(
        fxnn.Model, "walk", lambda self, inputs, *more: walked.append(len(inputs[0])) or walk(self, inputs, *more)
    )
    network = fxnn.quantize(model, x, 8, output=output)
    assert walked.count(300) == 1
    narrow = quantize(model, x, 3, output=output)
    assert unwrapped(narrow).verdict.loss == round(fxnn.evaluate(narrow, x).loss, 3) > unwrapped(network).verdict.loss
