"""Proves every packing of several products in a multiplier, and products in logic, on all values of their operands."""

import itertools
import sys
import tempfile
from pathlib import Path

from fxnn.hardware.blocks.products.packing import Factors

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "helpers"))
from product_proof import MOST_AT_ONCE, Case, all_packings, wrong_among

_WIDEST_IN_LOGIC = 10

if __name__ == "__main__":
    widths = range(1, _WIDEST_IN_LOGIC + 1)
    in_logic = [Case(Factors(*each), 1, 1, dsps=0) for each in itertools.product(widths, (False, True), widths)]
    for title, cases in (("packings", all_packings()), ("products in logic", in_logic)):
        wrong = []
        # A batch runs for as long as its widest case, so the long ones go with their like.
        for _, alike in itertools.groupby(cases, lambda case: max(case.operand_bits, 21)):
            while batch := list(itertools.islice(alike, MOST_AT_ONCE)):
                with tempfile.TemporaryDirectory() as folder:
                    wrong += wrong_among(batch, Path(folder))
        values = sum(2**case.operand_bits for case in cases)
        print(f"{len(wrong)} of {len(cases)} {title} are wrong on any of {values:,} operands", *wrong, flush=True)
