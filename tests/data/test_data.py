"""Every way of saving the same samples gives the same figures."""

import gzip
import struct
import tracemalloc

import h5py
import numpy as np
import pytest
from PIL import Image
from support import DATA, DEMO, MODEL, cli, cli_json, demo, dense, layer, model_of, quantize, save_h5

import fxnn
from fxnn.data.examples import load_examples
from fxnn.data.files.sheets import read_cells
from fxnn.data.loading import load_data

X, Y = (np.load(DATA)[name][:120] for name in "xy")
TABLE = np.array([[5.1, 3.5, -1.25], [4.9, 3.0, 1400.5], [0.5, 2.0, 1e-3], [7.0, 1.0, 2.0]])


def figures(*arguments):
    result = cli_json("eval", MODEL, "--scale", "1/16", "--bits", 3, "--data", *arguments)
    return [result[name] for name in ("samples", "accuracy", "float_accuracy", "snr_db")]


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def test_every_container(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("plain.npz", x=X, y=Y)
    np.savez("keras.npz", x_train=X[:9], y_train=Y[:9], X_test=X.reshape(-1, 8, 8, 1), Y_test=np.eye(10)[Y])
    np.savez("unnamed.npz", X, Y[:, None])
    np.savez("odd.npz", scans=X, truth=Y, other=Y[::-1])
    np.save("x.npy", np.asfortranarray(X.astype(">f4")))
    np.save("y.npy", np.array([f"digit {y}" for y in Y]))
    with h5py.File("data.h5", "w") as file:
        file["test/images"], file["test/labels"] = X, [f"d{y}" for y in Y]
    np.savetxt("first.csv", np.column_stack([Y, X]), "%d", ",")
    np.savetxt("named.tsv", np.column_stack([X, Y]), "%d", "\t", header="\t".join(["p"] * 64 + ["Digit"]), comments="")
    np.savetxt("x.txt", X)
    np.savetxt("y.csv", Y, "%d", header="label", comments="")
    (tmp_path / "t-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X.reshape(-1, 8, 8))))
    (tmp_path / "t-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(Y)))
    (tmp_path / "raw").write_bytes(idx(X))
    expected = figures("plain.npz")
    assert expected[0] == 120 and expected[2] > 0.9
    for arguments in (
        *("keras.npz", "unnamed.npz", "odd.npz:scans,truth", "x.npy --labels y.npy", "data.h5", "first.csv"),
        *("named.tsv --label-column digit", "named.tsv --label-column -1", "x.txt --labels y.csv"),
        *("t-images-idx3-ubyte.gz", "raw --labels odd.npz:truth"),
    ):
        assert figures(*arguments.split()) == expected, arguments
    assert "scans, truth, other" in cli("eval", MODEL, "--data", "odd.npz", code=2).stderr


def test_folder_of_images(tmp_path):
    for index, (image, label) in enumerate(zip(X, Y)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        picture = Image.fromarray(image.reshape(8, 8)).convert("RGB" if index % 2 else "L")
        picture.save(tmp_path / str(label) / f"{index:03}.{'PNG' if index % 3 else 'bmp'}")
    (tmp_path / "0" / ".DS_Store").write_text("x")
    data = load_data(str(tmp_path), {"in": (64,)}, [(10,)])
    order = np.argsort(Y, kind="stable")
    assert np.array_equal(data.inputs[0], X[order]) and np.array_equal(data.labels[0].astype(int), Y[order])
    with pytest.warns(fxnn.FxnnWarning, match="120 images were resized"):
        assert load_data(str(tmp_path), {"in": (3, 4, 6)}, [(10,)]).inputs[0].shape == (120, 3, 4, 6)
    (tmp_path / "3" / "bad.jpg").write_text("not an image")
    assert "bad.jpg" in cli("eval", MODEL, "--data", tmp_path, code=2).stderr


def table(tmp_path, text, **options):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_data(str(tmp_path / "t.csv"), {"in": (3,)}, [(2,)], **options)


ROWS = "5.1,3.5,-1.25,cat\n4.9,3.0,1400.5,dog\n0.5,2.0,1e-3,cat\n7,1,2,dog\n"


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "a,b,c,kind\n" + ROWS.rstrip(),
        "\ufeffa,b,c,kind\r\n" + ROWS.replace("\n", "\r\n"),
        "a;b;c;kind\n" + ROWS.replace(",", ";").replace(".", ","),
        "sep=;\n" + ROWS.replace(",", ";"),
        ROWS.replace(",", "\t").replace(".", ","),
        ROWS.replace(",", "   "),
        ROWS.replace(",", " , ").replace("\n", ",,\n\n,,,,,\n"),
        "Pets of 2024,,,\n\nmeasured in cm\na,b,c,kind\n" + ROWS,
        '"a","b, in cm","c","kind"\n"5,1","3,5","-1,25","cat"\n"4,9",3,"1400,5",dog\n"0,5",2,"0,001",cat\n7,1,2,dog',
        ",a,b,c,kind\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.split())),
        "0,1,2,kind\n" + ROWS,
        "délka,b,c,kind\n".encode("cp1250") + ROWS.encode(),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    data = table(tmp_path, text)
    assert np.array_equal(data.inputs[0], TABLE)
    assert data.labels[0].tolist() == ["cat", "dog", "cat", "dog"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS.replace("3.0", ""), "line 2, column 1: the value is missing"),
        ("a,b,c,kind\n" + ROWS.replace("3.5", "n/a"), "line 2, column 'b': 'n/a' is not a number"),
        (ROWS.replace("4.9", "#DIV/0!"), "line 2, column 0: '#DIV/0!' is not a number"),
        ("a,b,c,kind\n", "no rows of numbers"),
        (ROWS.replace("3.0,", ""), "line 2 has 3 values"),
        (ROWS.replace("1400.5", '"1,400"'), "decimals or thousands"),
        ("1,5;2;3;0\n5;6.25;7;1\n", "line 2: in '6.25', '.' could mark"),
        (ROWS.replace("1400.5,dog", "1400.5,dog,,7"), "line 2 has 6 values"),
        ("1.400;2;3;0\n5;6;7;1\n", "decimals or thousands"),
        ("0,1.5,2.5,1\n1,2.5,3.5,0\n", "--label-column"),
        ("1,2\n3,4\n", "2 columns, but the model takes 3"),
        (ROWS.encode("utf-16"), "UTF-8"),
        ("\n\n", "no rows"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, message):
    with pytest.raises(fxnn.FxnnError, match=message):
        table(tmp_path, text)


def test_a_table_takes_little_more_memory_than_its_numbers(tmp_path):
    x = np.random.default_rng(0).integers(-99, 99, (2000, 50)) / 4
    np.savetxt(tmp_path / "t.csv", x, "%g", ",")
    tracemalloc.start()
    cells = read_cells(tmp_path / "t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(cells.numbers, x) and peak < 2 * x.nbytes


def test_a_learner_reads_single_arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    (tmp_path / "t-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X.reshape(-1, 8, 8))))
    (tmp_path / "t-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(Y)))
    for source, labels in (("t-images-idx3-ubyte.gz", None), ("x.npy", "t-labels-idx1-ubyte.gz")):
        examples = load_examples(source, labels, None)
        assert np.array_equal(examples.values, X) and np.array_equal(examples.labels, Y)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{"a": 1}]))
    np.savez(tmp_path / "x.npz", x=np.array([{"a": 1}]))
    for name in ("x.npy", "x.npz"):
        assert "never unpickles" in cli("eval", MODEL, "--data", tmp_path / name, code=2).stderr


@pytest.mark.parametrize(
    ("shape", "fits"), [((4, 6, 3), True), ((1, 4, 6, 3), True), ((72,), False), ((3, 4, 6), False), ((5, 6, 3), False)]
)
def test_samples_are_reshaped_only_where_that_is_unambiguous(tmp_path, shape, fits):
    model = model_of(tmp_path, (4, 6, 3), layer("Flatten"))
    if fits:
        assert model.predict(np.zeros((2, *shape))).shape == (2, 72)
    else:
        with pytest.raises(fxnn.FxnnError, match="do not fit the model's input 4×6×3"):
            model.predict(np.zeros((2, *shape)))


def test_array_likes_and_iterables_of_batches():
    model, x, y = demo()
    network = quantize(model, x)
    expected = fxnn.evaluate(network, x, y)
    starts = range(0, len(x), 300)
    pairs = [(x[start : start + 300], y[start : start + 300]) for start in starts]
    assert fxnn.evaluate(network, x.tolist(), y.tolist()) == fxnn.evaluate(network, list(x), y) == expected
    assert fxnn.evaluate(network, pairs) == fxnn.evaluate(network, iter(pairs)) == expected
    assert fxnn.evaluate(network, (a for a, _ in pairs), (b for _, b in pairs)) == expected
    assert np.array_equal(network.predict([a for a, _ in pairs]), network.predict(x))
    assert expected.accuracy == np.mean(network.predict(x).argmax(axis=1) == y)
    assert expected.float_accuracy == np.mean(model.predict(x).argmax(axis=1) == y)


def test_kinds_of_task(tmp_path):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(300, 4)), random.normal(size=(4, 4))

    def evaluation(last, y):
        return fxnn.evaluate(quantize(model_of(tmp_path, (4,), last), x, bits=6), x, y)

    binary = evaluation(dense(kernel[:, :1], activation="sigmoid"), x @ kernel[:, 0] > 0)
    assert binary.float_accuracy == 1 and binary.accuracy > 0.95 and binary.rmse is None
    regression = evaluation(dense(kernel[:, :1]), x @ kernel[:, 0] + 0.5)
    assert regression.accuracy is None and regression.float_rmse == pytest.approx(0.5) and 20 < regression.snr_db < 60
    autoencoder = evaluation(dense(1.5 * np.eye(4)), None)
    assert autoencoder.agreement is None and autoencoder.float_rmse == pytest.approx(np.sqrt(np.mean(x**2)) / 2)
    unlabelled = evaluation(dense(kernel, activation="softmax"), None)
    assert unlabelled.accuracy is None and unlabelled.loss == pytest.approx(100 * (1 - unlabelled.agreement))
    for labels, message in (
        (np.arange(300) % 4 + 1, "Subtract 1"),
        (["a", "b"] * 150, "2 text labels"),
        ([0], "number"),
    ):
        with pytest.raises(fxnn.FxnnError, match=message):
            evaluation(dense(kernel, activation="softmax"), labels)


def test_calibration_samples_are_held_out_or_declared(tmp_path):
    result = cli_json("eval", *DEMO)
    assert (result["samples"], result["calibration_samples"]) == (600, 0)
    cli("quantize", *DEMO, "-o", tmp_path / "net.fxnn")
    assert (
        "200 of these 800 samples were also used to calibrate" in cli("eval", tmp_path / "net.fxnn", *DEMO[1:]).stderr
    )


@pytest.mark.long
def test_memory_stays_flat_on_ten_times_the_data(tmp_path):
    kernel = np.random.default_rng(0).normal(size=(3, 3, 1, 8))
    conv = layer("Conv2D", kernel, filters=8, kernel_size=3, use_bias=False, activation="relu")
    model = save_h5(tmp_path / "m.h5", (24, 24, 1), conv, layer("GlobalMaxPooling2D"), layer("Softmax"))
    peaks = []
    for count in (5000, 50000):
        np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(256, size=(count, 24, 24), dtype=np.uint8))
        tracemalloc.start()
        cli("eval", model, "--data", tmp_path / "x.npy", "--scale", "1/255")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("NO,NO2,O3,label\n1.5,2,3,0\n2.5,3,4,1\n", [0, 1]),
        ("a,b,smoker,label\n1.5,2,True,0\n2.5,3,FALSE,1\n", [0, 1]),
        ("400,410,420,target\n1.5,2,3,7\n2.5,3,4,8\n", [7, 8]),
        (",0,1,2,3\n0,1.5,2,3,1\n1,2.5,3,4,0\n", [1, 0]),
        ("0,1,2,cat\n2,3,4,cat\n", ["cat", "cat"]),
    ],
)
def test_the_label_column_is_found(tmp_path, text, labels):
    assert table(tmp_path, text).labels[0].reshape(-1).tolist() == labels


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y,z,temp\n1.5,2.5,3,4.5\n2.5,3.5,4,5.5\n", {}, "--label-column"),
        ("sex,age,bmi,cost\n0,20,3.5,4.5\n1,30,4.5,5.5\n", {"classifies": False}, "--label-column"),
        ("a,b,label\n1.5,2,0\n2.5,3,1\n", {}, "'label' would be taken for one of the model's 3 inputs"),
        (",0,1,2,3\n0,1.5,2,3,1\n1,2.5,3,4,0\n", {"label_column": "3"}, "give -1"),
    ],
)
def test_a_doubtful_label_column_is_refused(tmp_path, text, options, message):
    with pytest.raises(fxnn.FxnnError, match=message):
        table(tmp_path, text, **options)


def test_labels_belong_to_the_samples_split(tmp_path):
    np.savez(tmp_path / "s.npz", x_train=X, y_train=Y, x_test=X[::-1], y_test=Y[::-1])
    assert figures(f"{tmp_path}/s.npz:x_train", "--labels", tmp_path / "s.npz")[2] > 0.9


def test_train_and_test_are_not_classes(tmp_path):
    for part in ("train", "test"):
        (tmp_path / part / "0").mkdir(parents=True)
        Image.new("L", (8, 8)).save(tmp_path / part / "0" / "a.png")
    assert "not classes" in cli("eval", MODEL, "--data", tmp_path, code=2).stderr


def test_one_logit_is_a_classifier(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 1))
    assert fxnn.evaluate(quantize(model_of(tmp_path, (1,), dense([[3]])), x), x, x > 0).float_accuracy == 1
    with pytest.raises(fxnn.FxnnError, match="from 0 to 1"):
        fxnn.evaluate(quantize(model_of(tmp_path, (1,), dense([[3]], activation="sigmoid")), x), x, 1 + (x > 0))
