"""Configurations for hls4ml, in the forms that its config_from_keras_model gives them."""

import numpy as np
import pytest
import yaml
from support import cli, dense, layer, model_of, quantize

import fxnn
from fxnn.network.layer_formats import layer_formats
from fxnn.network.network import unwrapped

DEFAULT = "fixed<16,6>"
TABLE = {"Precision": {"result": "auto", "table": "fixed<18,8,TRN,WRAP,0>"}, "TableSize": 1024, "ReuseFactor": 1}
OF_SOFTMAX = dict.fromkeys(("exp_table", "inv_table", "inv_inp", "accum"), "fixed<18,8,RND,SAT,0>")
SOFTMAX = TABLE | {"Precision": TABLE["Precision"] | OF_SOFTMAX, "Implementation": "stable", "Skip": False}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder, normal, ones = tmp_path_factory.mktemp("hls4ml"), np.random.default_rng(0).normal, np.ones(3)
    separable = {"name": "sep", "filters": 3, "kernel_size": [2]}
    model_of(
        folder,
        (6, 2),
        layer("SeparableConv1D", normal(size=(2, 2, 1)), normal(size=(1, 2, 3)), ones, **separable),
        layer("BatchNormalization", ones, ones / 4, ones / 2, ones, name="norm", axis=-1, epsilon=1e-3),
        layer("Activation", name="act", activation="relu"),
        layer("AveragePooling1D", name="pool", pool_size=[2]),
        layer("Dropout", name="drop"),
        layer("SimpleRNN", normal(size=(3, 3)), normal(size=(3, 3)) / 4, ones, name="rnn", units=3, activation="tanh"),
        dense(normal(size=(3, 3)), name="fc", activation="swish"),
        dense(normal(size=(3, 2)), ones[:2], name="out", activation="softmax"),
    )
    return folder / "model.h5"


def formats(path, config):
    return {row.layer: row for row in layer_formats(unwrapped(quantize(path, config=config)))}


def by_name(name, **precisions):
    return {"Model": {"Precision": DEFAULT}, "LayerName": {name: {"Precision": precisions}}}


def generated(value):
    def arrays(names):
        return {"Precision": dict.fromkeys(names.split(), value), "Trace": False}

    layers = {"input": arrays("result"), "sep": arrays("result depthwise pointwise bias depthwise_result")}
    layers |= {"sep_linear": TABLE, "norm": arrays("result scale bias"), "act": TABLE, "pool": arrays("result accum")}
    layers |= {"drop": arrays("result"), "rnn": arrays("result weight bias recurrent_weight recurrent_bias")}
    layers |= {"fc": arrays("result weight bias"), "fc_swish": TABLE, "out": arrays("weight"), "out_softmax": SOFTMAX}
    return {"Model": {"Precision": {"default": DEFAULT, "maximum": "fixed<24,8>"}}, "LayerName": layers}


@pytest.mark.parametrize("value", ["auto", DEFAULT])
def test_a_generated_configuration_opens_and_so_do_its_translations(path, tmp_path, value):
    (tmp_path / "hls.yml").write_text(yaml.safe_dump(generated(value)))
    found = formats(path, tmp_path / "hls.yml")
    assert {row.weights for row in found.values()} == {"", "s16/10"} and found["fc"].table.startswith("1024 ")
    cli("config", path, "--config", tmp_path / "hls.yml", "-o", tmp_path / "written.yaml")
    with pytest.warns(fxnn.FxnnWarning, match="need not equal"):
        fxnn.Config.load(tmp_path / "hls.yml").save(tmp_path / "saved.yaml")
    assert formats(path, tmp_path / "written.yaml") == formats(path, tmp_path / "saved.yaml") == found


def test_a_translation_by_the_last_release_opens(path, tmp_path):
    default = dict.fromkeys(("input", "weights", "bias", "activations"), DEFAULT)
    narrow = dict.fromkeys(default, "fixed<7,3>")
    document = {"version": 1, "model": default, "layers": {"drop": narrow, "act": narrow, "fc_silu": narrow}}
    (tmp_path / "old.yaml").write_text(
        "# fxnn configuration. The most specific level wins.\n" + yaml.safe_dump(document)
    )
    found = formats(path, tmp_path / "old.yaml")
    assert (found["sep"].weights, found["sep"].output, found["fc"].output) == ("s16/10", "s7/4", "s7/4")


@pytest.mark.parametrize(
    ("kind", "name", "array", "changed", "column"),
    [
        ("SeparableConv1D", "sep", "depthwise", "sep_depthwise", "weights"),
        ("SeparableConv1D", "sep", "pointwise", "sep", "weights"),
        ("SeparableConv1D", "sep", "depthwise_result", "sep_depthwise", "output"),
        ("SeparableConv1D", "sep", "depthwise_accum", "sep_depthwise", "accumulator"),
        ("BatchNormalization", "norm", "scale", "sep", "weights"),
        ("Pooling1D", "pool", "result", "pool", "output"),
        ("SimpleRNN", "rnn", "recurrent_weight", "rnn_recurrent", "weights"),
        ("Softmax", "out_softmax", "result", "out_softmax", "output"),
        ("Input", "input", "result", "input", "output"),
    ],
)
def test_a_precision_reaches_its_array_and_no_other(path, kind, name, array, changed, column):
    by_type = {"Model": {"Precision": DEFAULT}, "LayerType": {kind: {"Precision": {array: "fixed<7,3>"}}}}
    for config in (by_name(name, **{array: "fixed<7,3>"}), by_type):
        found = formats(path, config)
        assert [layer for layer, row in found.items() if getattr(row, column).startswith("s7/4")] == [changed]


def test_a_recurrent_layers_weight_is_that_of_its_input(path):
    found = formats(path, by_name("rnn", weight="fixed<7,3>", recurrent_weight="auto"))
    assert (found["rnn_input"].weights, found["rnn_recurrent"].weights) == ("s7/4", "s16/10")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (by_name("fc_swish", table="fixed<7,3>"), "no array `table`"),
        (by_name("fc", wieght="fixed<7,3>"), "no array `wieght`"),
        (by_name("pool", accum="fixed<7,3>"), "`accumulator` does nothing for 'pool'"),
        (by_name("drop", default="fixed<7,3>"), "`activations` does nothing for 'drop'"),
        (by_name("outt", bias="fixed<7,3>"), "Did you mean 'out'"),
        ({"LayerName": {"out_softmax": {"Skip": True}}}, "Skip: True"),
        ({"LayerName": {"out_softmax": {"Implementation": "argmax"}}}, "Implementation: argmax"),
        ({"LayerName": {"out_softmax": {"exp_table_t": "ap_fixed<9,1>"}}}, "no array `exp_table`"),
        ({"Model": {"Precision": {"default": DEFAULT, "depthwise": "fixed<7,3>"}}}, "under LayerType or LayerName"),
        ({"Model": {"Precision": {"default": DEFAULT, "maximum": "fixed<7,3>"}}}, "wider than the maximum"),
    ],
)
def test_what_changes_hls4mls_numbers_and_cannot_change_ours_is_refused(path, config, cause):
    with pytest.raises(fxnn.FxnnError, match=cause):
        formats(path, config)


@pytest.mark.parametrize("section", ["layers", "Types", "model"])
def test_a_section_of_ours_among_hls4mls_is_refused(path, section):
    with pytest.raises(fxnn.FxnnError, match=f"has fxnn's section `{section}`"):
        quantize(path, config={"Model": {"Precision": "ap_fixed<16,6>"}, section: {}})
