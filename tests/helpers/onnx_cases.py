"""ONNX's own tests of single nodes, as models whose first input is the data and whose others are constants."""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import fxnn
from fxnn.readers.onnx.walking import LOWERINGS

FOREIGN = re.compile(r"damaged|fault of fxnn|cannot reshape array|has no attribute|operands could|NoneType|index \d")


def verdict(case):
    """right, refused, or what is wrong."""
    model, (inputs, expected) = onnx.ModelProto.FromString(case.model.SerializeToString()), case.data_sets[0]
    as_array = onnx.numpy_helper.to_array
    inputs, expected = (
        [as_array(x) if isinstance(x, onnx.TensorProto) else x for x in xs] for xs in (inputs, expected)
    )
    for entry, values in zip(model.graph.input[1:], inputs[1:]):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), entry.name))
    try:
        ours = fxnn.load_model(model)
        x = np.asarray(inputs[0])
        is_steps_first = model.graph.node[0].op_type in ("LSTM", "GRU", "RNN") and "batchwise" not in case.name
        results = ours.predict((x.swapaxes(0, 1) if is_steps_first else x).astype(np.float32))
    except fxnn.FxnnError as error:
        return f"foreign text: {error}" if FOREIGN.search(str(error)) else "refused"
    for mine, theirs in zip(results if isinstance(results, list) else [results], expected, strict=True):
        mine, theirs = mine.squeeze(), np.asarray(theirs).squeeze()
        tolerance = 2e-3 if np.float16 in (x.dtype, theirs.dtype) else 1e-4
        if mine.shape != theirs.shape or not np.allclose(mine, theirs, tolerance, tolerance, equal_nan=True):
            return "wrong"
    return "right"


def verdicts():
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if len(case.model.graph.node) == 1]
        return {case.name: verdict(case) for case in cases if case.model.graph.node[0].op_type in LOWERINGS}


if __name__ == "__main__":
    found = verdicts()
    print(*(f"{name}: {each}" for name, each in found.items() if each not in ("right", "refused")), sep="\n")
    print(dict(Counter(found.values())))
