"""Several products from one multiplier, and products in logic: under stalls, and for every value of their operands."""

import pytest
from block_bench import codes_for, tensor
from entity_bench import check_stages, pack
from product_proof import MOST_AT_ONCE, Case, all_packings, wrong_among

from fxnn.hardware.blocks.products.packing import IN_HALVES, Factors, logic_stages, packing_for
from fxnn.hardware.targets.families import FAMILIES


def check_products(bench, factors, count, stages, **generics):
    x_width, x_signed, weight_width = factors
    x, weights = codes_for(tensor(1, width=x_width, signed=x_signed), tensor(count, width=weight_width))
    simulation = bench.start(X_WIDTH=x_width, X_SIGNED=x_signed, WEIGHT_WIDTH=weight_width, **generics)
    inputs = [{"x": pack(value, x_width), "weights": pack(row, weight_width)} for value, row in zip(x, weights)]
    check_stages(simulation, stages, inputs, [{"products": pack(row, factors.product_width)} for row in x * weights])


@pytest.mark.parametrize(("signed", "spacing"), [(False, 8), (False, 7), (True, 8), (True, 7)])
def test_fxnn_packed_products(bench, signed, spacing):
    check_products(bench, Factors(4, signed, 4), 3, 3, COUNT=3, SPACING=spacing)


@pytest.mark.parametrize("factors", [Factors(8, False, 8), Factors(8, True, 7), Factors(7, False, 5)])
def test_fxnn_paired_products(bench, factors):
    check_products(bench, factors, 2, 3)


@pytest.mark.parametrize(
    "factors", [Factors(1, False, 1), Factors(4, False, 4), Factors(6, True, 5), Factors(20, True, 13)]
)
def test_fxnn_logic_products(bench, factors):
    check_products(bench, factors, 2, logic_stages(factors.weight_width), COUNT=2)


@pytest.mark.parametrize(("dsps", "spacing", "stages"), [(0, 12, 4), (2, 12, 4), (3, 11, 3), (3, IN_HALVES, 3)])
def test_fxnn_shared_products(bench, dsps, spacing, stages):
    check_products(bench, Factors(6, False, 6), 5, stages, COUNT=5, DSPS=dsps, PACKED=2, SPACING=spacing, STAGES=stages)


@pytest.mark.parametrize(("dsps", "packed", "stages"), [(0, 0, 2), (11, 2, 3)])
def test_fxnn_product_array(bench, dsps, packed, stages):
    """Two pixels of two groups, each with two inputs and three neurons."""
    x, weights = codes_for(tensor(2, 2, 1, 2, width=4), tensor(1, 2, 3, 2, width=4), samples=40)
    shape = {"SUMS": 12, "SHARERS": 3, "NEURONS": 6, "TERMS": 2}
    formats = {"IN_WIDTH": 4, "IN_SIGNED": True, "WEIGHT_WIDTH": 4, "PRODUCT_WIDTH": 8}
    simulation = bench.start(**shape, **formats, DSPS=dsps, PACKED=packed, SPACING=8, STAGES=stages)
    inputs = [{"inputs": pack(values, 4), "weights": pack(row, 4)} for values, row in zip(x, weights)]
    check_stages(simulation, stages, inputs, [{"products": pack(row, 8)} for row in x * weights])


@pytest.mark.parametrize(
    ("family", "of_4_bits", "of_8_bits"),
    [("xc7", 4, 2), ("xcup", 4, 2), ("ecp5", 3, 1), ("ice40up", 2, 2), ("gowin", 3, 2)],
)
def test_the_products_of_a_dsp_block(family, of_4_bits, of_8_bits):
    for bits, expected in ((4, of_4_bits), (8, of_8_bits)):
        factors = Factors(bits, False, bits)
        packing = packing_for(factors, 12, FAMILIES[family])
        assert packing.products / packing.dsps(factors, FAMILIES[family]) == expected


def test_every_packing_fits_one_multiplier():
    for family in (each for each in FAMILIES.values() if each.dsp_bits):
        for factors in {case.factors for case in all_packings()}:
            packing = packing_for(factors, 12, family)
            assert packing.products == 1 or packing.dsps(factors, family) <= 1


@pytest.mark.long
def test_the_usual_packings_are_exact_for_all_operands(tmp_path):
    """benchmarks/packings.py proves all others."""
    cases = [case for case in all_packings() if case.factors.x_width == case.factors.weight_width in (3, 4, 6, 8)]
    cases = [case for case in cases if case.operand_bits <= 20 or (case.factors.x_width, case.spacing) == (8, 16)]
    cases += [Case(Factors(bits, signed, bits), 1, 2 * bits, dsps=0) for bits in (3, 4, 8) for signed in (False, True)]
    too_close = Case(Factors(4, False, 4), 2, 6)
    assert 30 < len(cases) < MOST_AT_ONCE and wrong_among([*cases, too_close], tmp_path) == [too_close]
