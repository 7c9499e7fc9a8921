"""A user's metric, and the named ones against scikit-learn's."""

import numpy as np
import pytest
import scipy
from sklearn import metrics
from support import DEMO, cli, cli_json, demo, dense, model_of, quantize

import fxnn


def macro_f1(y_true, y_pred):
    return metrics.f1_score(y_true, y_pred.argmax(axis=1), average="macro")


def mean_auc(y_true, y_pred):
    return metrics.roc_auc_score(np.eye(10)[y_true], y_pred)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [("F1", macro_f1), ("auc", mean_auc), ("top-5", lambda y, scores: metrics.top_k_accuracy_score(y, scores, k=5))],
)
def test_a_classifiers_metrics_are_scikit_learns(name, oracle):
    model, x, y = demo()
    network = quantize(model, x, 2)
    result = fxnn.evaluate(network, x, y, metric=name)
    assert result.metric == pytest.approx(oracle(y, network.predict(x)), abs=1e-12)
    assert result.float_metric == pytest.approx(oracle(y, model.predict(x)), abs=1e-12)
    assert result.loss == pytest.approx(100 * (result.float_metric - result.metric))
    assert result.metric_interval[0] <= result.metric <= result.metric_interval[1]


def test_two_classes_are_judged_by_the_positive_one(tmp_path):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(300, 4)), random.normal(size=(4, 1))
    y = (x @ kernel + random.normal(size=(300, 1)) > 1).astype(int).ravel()
    network = quantize(model_of(tmp_path, (4,), dense(kernel, activation="sigmoid")), x, 3)
    scores = network.predict(x).ravel()
    assert fxnn.evaluate(network, x, y, metric="f1").metric == pytest.approx(metrics.f1_score(y, scores > 0.5))
    assert fxnn.evaluate(network, x, y, metric="auc").metric == pytest.approx(metrics.roc_auc_score(y, scores))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("activation", "output"), [("linear", "scores"), ("softmax", "logits")])
def test_logits_are_ranked_by_their_softmax(tmp_path, classes, activation, output):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4))
    kernel = random.normal(size=(4, classes)) + 2 * random.normal(size=(4, 1))
    y = (x @ kernel + random.normal(size=(300, classes))).argmax(axis=1)
    network = quantize(model_of(tmp_path, (4,), dense(kernel, activation=activation)), x, 8, output=output)
    chances = scipy.special.softmax(np.float64(network.predict(x)), axis=1)
    expected = metrics.roc_auc_score(y, chances[:, 1] if classes == 2 else chances, multi_class="ovr")
    result = fxnn.evaluate(network, x, y, metric="auc")
    assert result.metric == pytest.approx(expected) and result.float_metric == pytest.approx(expected, abs=0.01)


def test_errors_of_a_regression(tmp_path):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(300, 4)), random.normal(size=(4, 2))
    y = x @ kernel + random.normal(0, 0.1, (300, 2))
    network = quantize(model_of(tmp_path, (4,), dense(kernel)), x, 3)
    mae, psnr = (fxnn.evaluate(network, x, y, metric=name) for name in ("mae", "psnr"))
    assert mae.metric == pytest.approx(metrics.mean_absolute_error(y, network.predict(x)))
    assert mae.loss == pytest.approx(100 * (mae.metric / mae.float_metric - 1)) and mae.loss > 0
    assert psnr.metric == pytest.approx(
        10 * np.log10(np.ptp(y) ** 2 / metrics.mean_squared_error(y, network.predict(x)))
    )
    assert (psnr.loss, psnr.loss_unit) == (pytest.approx(psnr.float_metric - psnr.metric), "dB")


def test_an_autoencoders_error_finds_anomalies(tmp_path):
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.normal(size=(12, 3)))[0]
    y = (random.random(400) < 0.2).astype(int)
    x = random.normal(size=(400, 3)) @ basis.T + random.normal(0, 0.1, (400, 12)) * (1 + 0.4 * y[:, None])
    network = quantize(model_of(tmp_path, (12,), dense(basis), dense(basis.T)), x, 4)
    errors = np.mean((network.predict(x) - x) ** 2, axis=1)
    result = fxnn.evaluate(network, x, y, metric="anomaly-auc")
    assert result.metric == pytest.approx(metrics.roc_auc_score(y, errors)) and result.loss > 0


def test_a_function_gets_the_labels_and_the_outputs_and_its_interval_is_the_binomials():
    model, x, y = demo()
    network = quantize(model, x, 2)
    own = fxnn.evaluate(network, x, y, metric=lambda y_true, y_pred: np.mean(y_pred.argmax(axis=1) == y_true))
    usual = fxnn.evaluate(network, x, y)
    assert (own.metric, own.float_metric, own.loss) == pytest.approx((usual.accuracy, usual.float_accuracy, usual.loss))
    assert own.loss_interval == pytest.approx(usual.loss_interval, abs=0.5)
    margin = 1.96 * np.sqrt(own.metric * (1 - own.metric) / len(x))
    assert np.ptp(own.metric_interval) == pytest.approx(2 * margin, rel=0.25)


@pytest.mark.parametrize(
    ("metric", "has_labels", "message"),
    [
        (metrics.accuracy_score, True, "take their argmax"),
        ("f1", False, "needs labels"),
        ("mae", True, "a target for each output"),
        ("anomaly-auc", True, "needs an autoencoder"),
        ("f2", True, "unknown metric"),
    ],
)
def test_a_metric_that_cannot_apply_is_refused(metric, has_labels, message):
    model, x, y = demo()
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.evaluate(quantize(model, x), x, y if has_labels else None, metric=metric)


def test_the_check_a_sweep_and_a_search_go_by_the_metric(tmp_path):
    coarse = [
        *DEMO,
        "--weight-bits",
        "binary",
        "--activation-bits",
        2,
        "--method",
        "nearest",
        "-o",
        tmp_path / "n.fxnn",
    ]
    assert "has F1 0." in cli("quantize", *coarse, "--metric", "f1", code=1).stderr
    usual, lenient = (cli_json("sweep", *DEMO, "--bits", "2..5", *more) for more in ([], ["--metric", "top5"]))
    assert lenient["narrowest"]["bits"] < usual["narrowest"]["bits"]
    assert lenient["narrowest"]["metric_name"] == "top-5"
    usual, lenient = (fxnn.search(*demo(), max_loss=1, metric=metric) for metric in (None, "top5"))
    assert lenient.parameter_bits < usual.parameter_bits and lenient.metric > 0.97
