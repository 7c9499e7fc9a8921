"""Parquet files and Excel workbooks give what the same table gives as CSV."""

import numpy as np
import pytest
from pets import CLASSES, COLUMNS, TABLE, X, Y, save_model, write_table

import fxnn

openpyxl, pandas = pytest.importorskip("openpyxl"), pytest.importorskip("pandas")
pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
FRAME = pandas.DataFrame(TABLE | {"label": CLASSES[Y]})


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_model()


def assert_holds_the_pets(source, **options):
    ours, theirs = (
        fxnn.load_data(source, "model.h5", **options),
        fxnn.load_data(write_table("t.csv", dict(FRAME)), "model.h5"),
    )
    assert np.array_equal(ours.batch(slice(None))[0], theirs.batch(slice(None))[0])
    assert np.array_equal(ours.labels[0], theirs.labels[0]) and len(ours) == len(X)
    return ours


def test_a_formula_with_no_saved_value_is_refused():
    FRAME.astype(object).mask(FRAME.iloc[3, 0] == FRAME, "=1+1").to_excel("t.xlsx", index=False)
    with pytest.raises(fxnn.FxnnError, match=r"formula in cell A\d+ has no saved value"):
        fxnn.load_data("t.xlsx", "model.h5")


def test_a_few_remarks_are_left_out():
    FRAME.assign(remark=["weighed twice"] + [None] * 59).to_excel("t.xlsx", index=False)
    assert_holds_the_pets("t.xlsx")


def test_a_folder_of_partitions():
    FRAME.to_parquet("parts.parquet", partition_cols=["label"])
    data = fxnn.load_data("parts.parquet", "model.h5")
    pairs = zip(data.batch(slice(None))[0].tolist(), data.labels[0])
    assert sorted(pairs) == sorted(zip(FRAME[list(COLUMNS)].to_numpy().tolist(), CLASSES[Y]))


def test_parquet():
    FRAME.astype({"label": "category"}).set_axis(np.arange(60)[::-1] * 3 % 61).to_parquet("t.parquet")
    assert assert_holds_the_pets("t.parquet").contract.columns == COLUMNS
    pandas.DataFrame({"x": list(X), "kind": CLASSES[Y]}).to_parquet("lists.parquet")
    assert_holds_the_pets("lists.parquet", label_column="kind")
    FRAME[["label"]].to_parquet("labels.parquet")
    np.save("x.npy", X)
    assert_holds_the_pets("x.npy", labels="labels.parquet")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(mass=[None, *X[1:, 1]]), "line 1, column 'mass'"),
        (pandas.DataFrame({"x": [[1.0, 2, 3], [1.0]]}), "'x' differ in length"),
        (FRAME.assign(photo=b"\xff"), "'photo' holds binary"),
        (FRAME[:0], "no rows"),
    ],
)
def test_parquet_refusals(frame, message):
    frame.to_parquet("t.parquet")
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.load_data("t.parquet", "model.h5")


def test_a_sheet_as_people_lay_it_out():
    workbook = openpyxl.Workbook()
    rows = [["Pets, spring"], [], list(FRAME), *FRAME.values[:30].tolist(), [], *FRAME.values[30:].tolist()]
    for row in [[], *rows, [*X.sum(axis=0), "Total"]]:
        workbook.active.append([None, *row])
    workbook.active["B5"] = str(X[0, 0])
    workbook.create_sheet("Empty")
    workbook.save("t.xlsx")
    assert assert_holds_the_pets("t.xlsx").contract.columns == COLUMNS


def test_one_of_several_sheets_must_be_named():
    with pandas.ExcelWriter("t.xlsx") as writer:
        FRAME[:9].to_excel(writer, sheet_name="train")
        FRAME.to_excel(writer, sheet_name="test")
    assert_holds_the_pets("t.xlsx:test")
    for source, message in (("t.xlsx", "t.xlsx:test"), ("t.xlsx:tset", "Did you mean 'test'")):
        with pytest.raises(fxnn.FxnnError, match=message):
            fxnn.load_data(source, "model.h5")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_file_that_is_cut_off(name, tmp_path):
    FRAME.to_excel(name) if name.endswith("xlsx") else FRAME.to_parquet(name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-200])
    with pytest.raises(fxnn.FxnnError, match="cut off"):
        fxnn.load_data(name, "model.h5")
