"""Training for LUTs gives a small network that is what was trained, and an exact design."""

import numpy as np
import pytest
from support import DEMO, cli, cli_json, demo, need, quantize, shared, shared_data, shared_path

import fxnn
from fxnn.formats.integers import signed_digits
from fxnn.network.network import unwrapped

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


@pytest.fixture(scope="module")
def small():
    model, x, y = demo()
    start = quantize(model, x[:200], 8, output="logits")
    return fxnn.finetune(
        start, x[:600], y[:600], steps=1200, objective="luts", max_loss=6, x_test=x[600:], y_test=y[600:]
    )


def test_it_is_much_smaller_within_the_budget(small):
    assert small.evaluation.hardware.lut < small.before.hardware.lut / 8 and small.evaluation.loss < 8
    assert unwrapped(small).tuning.objective == "luts"


def test_training_for_accuracy_would_undo_it(small):
    with pytest.raises(fxnn.FxnnError, match="Give objective='luts'"):
        fxnn.finetune(small, demo()[1])


def test_the_front_runs_from_small_to_accurate(small):
    _, x, y = demo()
    sizes = [each.evaluation.hardware.lut for each in small.front]
    assert len(sizes) > 2 and sizes == sorted(set(sizes)) and small.evaluation.hardware.lut in sizes
    assert small.front[0].evaluation.snr_db < small.front[-1].evaluation.snr_db
    assert all(fxnn.evaluate(each, x[600:], y[600:]).accuracy == each.evaluation.accuracy for each in small.front)
    assert small.to_dataframe().query("stage == 'front'")["lut"].tolist() == sizes
    assert small.plot().get_xlabel() == "LUTs"


def test_its_design_is_the_one_described(small, tmp_path):
    need("ghdl")
    small.save(tmp_path / "small.fxnn")
    estimate = fxnn.generate(fxnn.load(tmp_path / "small.fxnn"), tmp_path / "rtl")
    assert (estimate.lut, estimate.interval_cycles) == (small.evaluation.hardware.lut, 1)
    assert fxnn.verify(tmp_path / "rtl", samples=8).mismatches == 0


@pytest.mark.long
def test_yosys_finds_the_estimated_luts(small, tmp_path):
    need("ghdl", "yosys")
    estimate = fxnn.generate(small, tmp_path)
    assert 0.8 < fxnn.synthesize(tmp_path).lut / estimate.lut < 1.2


def priced_student(start, x):
    from fxnn.finetuning.budget import Budget
    from fxnn.finetuning.training.course import Course
    from fxnn.finetuning.training.priced_student import PricedStudent

    course = Course(None, None, Budget(None, 1), np.random.default_rng(0), torch.device("cpu"))
    return PricedStudent(unwrapped(start), course, [x])


@pytest.mark.parametrize(
    ("name", "settings"),
    [("demo", {}), ("demo", {"lut_price": 1e-5}), ("demo", {"scaling": "multiplier"}), ("fpga_digit_detector", {})],
)
@pytest.mark.long_after(3)
def test_the_network_is_what_was_trained(name, settings):
    """With every width drawn at random. Only the biases, which are rounded, may differ a little."""
    model, x = demo()[:2] if name == "demo" else (shared_path(name), shared_data(name)[0])
    start = quantize(model, x[:200], 8, output="logits", config={"model": settings})
    student = priced_student(start, x := x[:64].reshape(64, *start.model.input_shapes[0]))
    generator = torch.Generator().manual_seed(0)
    for each in student.digits.values():
        each.digits.data = torch.randint(6, each.digits.shape, generator=generator).float().clamp(max=each.most)
    for each in student.bits.values():
        each.bits.data = torch.minimum(torch.randint(3, 9, each.bits.shape, generator=generator), each.most)
        each.bits.data[1:2] = 0
    trained = student.outputs([x])[0].detach().numpy()
    network = fxnn.Network(student.network())
    assert len(student.bits) >= 2 and np.abs(start.predict(x) - trained).mean() > 0.2 * trained.std()
    assert np.abs(network.predict(x) - trained).mean() < 0.01 * trained.std()
    for layer, each in student.digits.items():
        codes = network.parameters()[layer]["weights"]
        assert (signed_digits(codes).reshape(each.digits.shape) <= each.digits.detach().numpy()).all()


def test_the_command(tmp_path):
    out, front = tmp_path / "small.fxnn", tmp_path / "front"
    arguments = "finetune", *DEMO, "--objective", "luts", "--max-loss", 5, "--output", "logits", "-o", out
    result = cli_json(*arguments, "--steps", 24, "--front", front)
    names = {f"{each['hardware']['lut']}_luts.fxnn" for each in result["front"]}
    assert {path.name for path in front.iterdir()} == {"front.png", *names}
    assert result["check"]["hardware"]["lut"] < result["before"]["hardware"]["lut"] / 2
    assert "not an empty folder" in cli(*arguments, "--front", front, code=2).output
    assert cli_json("generate", out, "-o", tmp_path / "rtl")["lut"] == result["check"]["hardware"]["lut"]


@pytest.mark.long
def test_rounding_for_cost_keeps_the_widths_that_the_first_network_needed():
    x = np.load(shared("data", "jets1000.npz"))["x"][:500]
    start = quantize(shared_path("hls4ml_jet3_bn"), x, output="logits")
    tuned = fxnn.finetune(start, x, steps=1, objective="luts", max_loss=8)
    assert tuned.input_formats[0].width == start.input_formats[0].width > 8
    assert tuned.evaluation.hardware.lut < tuned.before.hardware.lut / 2
