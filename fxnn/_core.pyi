from collections.abc import Sequence
from enum import Enum

import numpy as np

class Path(Enum):
    portable = 0
    avx2 = 1
    avx512 = 2

class Format:
    def __init__(self, width: int, frac_bits: int, signed: bool, rounding: int, overflow: int, /) -> None: ...

class Buffer:
    def __init__(self, slot: int, element_bytes: int, size: int, /) -> None: ...

class Input:
    def __init__(self, buffer: Buffer, format: Format, /) -> None: ...

class Step: ...

class Program:
    def __init__(
        self,
        tile_samples: int,
        slot_bytes: Sequence[int],
        inputs: Sequence[Input],
        steps: Sequence[Step],
        outputs: Sequence[Buffer],
        /,
    ) -> None: ...
    def run(
        self,
        path: Path,
        threads: int,
        samples: int,
        inputs: list[np.ndarray],
        outputs: list[np.ndarray],
        kept: np.ndarray | None,
        /,
    ) -> None: ...

def has_avx2() -> bool: ...
def has_avx512() -> bool: ...
def encode_array(path: Path, values: np.ndarray, format: Format, codes: np.ndarray, /) -> None: ...
def decode_array(path: Path, codes: np.ndarray, frac_bits: int, values: np.ndarray, /) -> None: ...
def requantize_array(path: Path, codes: np.ndarray, frac_bits: int, format: Format, results: np.ndarray, /) -> None: ...
def dot(
    source: Buffer,
    result: Buffer,
    tile_samples: int,
    placement: np.ndarray,
    run: int,
    padded_size: int,
    planes: int,
    input_offset: int,
    origins: np.ndarray,
    taps: np.ndarray,
    depthwise: bool,
    groups: int,
    group_inputs: int,
    channels: int,
    weights: np.ndarray,
    panel_columns: int,
    limbs: int,
    limb_bits: int,
    chunk_pairs: int,
    bias: Sequence[int],
    pool: int,
    shifts: np.ndarray,
    low: int,
    high: int,
) -> Step: ...
def requantize(
    source: Buffer,
    result: Buffer,
    shifts: np.ndarray,
    source_bits: int,
    format: Format,
    low: int | None,
    high: int | None,
    /,
) -> Step: ...
def add(sources: Sequence[Buffer], result: Buffer, shifts: Sequence[int], signs: Sequence[int], /) -> Step: ...
def multiply(left: Buffer, right: Buffer, result: Buffer, /) -> Step: ...
def mask(source: Buffer, result: Buffer, masks: Sequence[int], /) -> Step: ...
def rectify(source: Buffer, result: Buffer, slopes: Sequence[int], shift: int, threshold: int, cap: int, /) -> Step: ...
def lookup(source: Buffer, result: Buffer, table: Sequence[int], first_code: int, /) -> Step: ...
def reduce(
    source: Buffer, result: Buffer, maximum: bool, channels: int, starts: np.ndarray, members: np.ndarray, /
) -> Step: ...
def rearrange(source: Buffer, result: Buffer, sources: np.ndarray, run: int, /) -> Step: ...
def concatenate(sources: Sequence[Buffer], result: Buffer, rows: int, /) -> Step: ...
def slice(source: Buffer, result: Buffer, channels: int, start: int, stop: int, /) -> Step: ...
def embed(source: Buffer, result: Buffer, table: Sequence[int], channels: int, /) -> Step: ...
def matmul(left: Buffer, right: Buffer, result: Buffer, rows: int, columns: int, depth: int, /) -> Step: ...

class Carry:
    def __init__(self, state: Buffer, next: Buffer, initial: int, place: int, /) -> None: ...

_Stepped = Sequence[tuple[Buffer, Buffer]]

def scan(body: Sequence[Step], steps: int, feeds: _Stepped, carries: Sequence[Carry], results: _Stepped, /) -> Step: ...
def history(
    source: Buffer, result: Buffer, steps: int, taps: int, dilation: int, stride: int, phase: int, place: int, /
) -> Step: ...
def softmax(
    source: Buffer,
    result: Buffer,
    classes: int,
    table: Sequence[int],
    index_shift: int,
    reciprocal_bits: int,
    /,
) -> Step: ...

class RescalePlan:
    def __init__(
        self,
        multipliers: Sequence[int],
        addends: Sequence[int],
        product_shift: int,
        shifts: Sequence[int],
        format: Format,
        zero_point: int,
        low: int,
        high: int,
        product_bits: int,
        other_bits: int,
        /,
    ) -> None: ...

def rescale(source: Buffer, result: Buffer, plan: RescalePlan, /) -> Step: ...

class HighHalfPlan:
    def __init__(
        self,
        multipliers: np.ndarray,
        shifts: np.ndarray,
        left: int,
        addend: int,
        zero_point: int,
        low: int,
        high: int,
        /,
    ) -> None: ...

class ByteDotPlan:
    def __init__(
        self,
        placement: np.ndarray,
        run: int,
        padded_size: int,
        origins: np.ndarray,
        taps: np.ndarray,
        input_offset: int,
        padding: int,
        weights: np.ndarray,
        panel_columns: int,
        bias: np.ndarray,
        /,
    ) -> None: ...

class SumPlan:
    def __init__(self, offsets: Sequence[int], terms: Sequence[HighHalfPlan], result: HighHalfPlan, /) -> None: ...

def rescaled_sum(first: Buffer, second: Buffer, result: Buffer, plan: SumPlan, /) -> Step: ...
def rescale_high_half(source: Buffer, result: Buffer, plan: HighHalfPlan, /) -> Step: ...
def byte_dot(
    source: Buffer, result: Buffer, plan: ByteDotPlan, rescaling: HighHalfPlan, tile_samples: int, /
) -> Step: ...
def offset(source: Buffer, result: Buffer, amount: int, /) -> Step: ...
def threshold(
    source: Buffer,
    result: Buffer,
    bits: int,
    thresholds: Sequence[Sequence[int]],
    directions: Sequence[int],
    levels: Sequence[int],
    /,
) -> Step: ...
def narrow(
    source: Buffer,
    result: Buffer,
    bits: int,
    rules: Format,
    dropped_bits: Sequence[int],
    lows: Sequence[int],
    highs: Sequence[int],
    /,
) -> Step: ...
def argmax(source: Buffer, result: Buffer, classes: int, /) -> Step: ...
def shift_add(path: Path, function: int, x: np.ndarray, y: np.ndarray, frac_bits: int, /) -> np.ndarray: ...
def encode_logarithms(magnitudes: np.ndarray, frac_bits: int, /) -> np.ndarray: ...
def log_dot(
    source: Buffer,
    result: Buffer,
    members: np.ndarray,
    taps: int,
    inputs: int,
    groups: int,
    weights: np.ndarray,
    log_frac_bits: int,
    bias: Sequence[int],
    /,
) -> Step: ...
def small_floats(
    path: Path, exponent_bits: int, frac_bits: int, operation: int, a: np.ndarray, b: np.ndarray, /
) -> np.ndarray: ...
def run_machine(
    path: Path,
    format: tuple[int, int, int],
    taylor: Sequence[float],
    rate: float,
    momentum: float,
    state: Sequence[np.ndarray],
    x: np.ndarray,
    targets: np.ndarray | None,
    /,
) -> np.ndarray: ...

_Setting = tuple[int, int, int]

def count_conditional(
    path: Path, setting: _Setting, columns: Sequence[np.ndarray], start: Sequence[int], /
) -> list[int]: ...
def rule_logic(path: Path, setting: _Setting, columns: Sequence[np.ndarray], /) -> np.ndarray: ...
def increment_conditional(path: Path, setting: _Setting, columns: Sequence[np.ndarray], /) -> np.ndarray: ...
def logic_then_count(
    path: Path, logic: _Setting, count: _Setting, columns: Sequence[np.ndarray], start: Sequence[int], /
) -> list[int]: ...
