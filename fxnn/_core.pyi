from collections.abc import Sequence
from enum import Enum

import numpy as np

class Path(Enum):
    portable = 0
    avx2 = 1
    avx512bw = 2
    avx_vnni = 3
    avx512 = 4
    neon = 5
    neon_dot = 6

class Format:
    def __init__(self, width: int, frac_bits: int, signed: bool, rounding: int, overflow: int, /) -> None: ...

class Buffer:
    def __init__(self, slot: int, element_bytes: int, size: int, is_unsigned: bool, /) -> None: ...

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

class ShortCall:
    def __init__(
        self,
        program: Program,
        path: Path,
        input_shape: Sequence[int],
        output_shape: Sequence[int],
        array_type: type,
        code_type: np.dtype,
        zero_point: float,
        step: float,
        /,
    ) -> None: ...
    def run(self, x: object, are_codes: bool, kept: np.ndarray | None, /) -> np.ndarray | None: ...

def can_run(path: Path, /) -> bool: ...
def encode_array(path: Path, values: np.ndarray, format: Format, codes: np.ndarray, /) -> None: ...
def decode_array(path: Path, codes: np.ndarray, frac_bits: int, values: np.ndarray, /) -> None: ...
def requantize_array(path: Path, codes: np.ndarray, frac_bits: int, format: Format, results: np.ndarray, /) -> None: ...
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

MOST_GRAM_ROWS: int

def centred_gram(path: Path, threads: int, codes: np.ndarray, scale: float, /) -> np.ndarray: ...

class FloatWeights:
    def __init__(self, packed: np.ndarray, bias: np.ndarray, /) -> None: ...

def convolve_by_winograd(
    path: Path, threads: int, weights: FloatWeights, padded: np.ndarray, sums: np.ndarray
) -> None: ...
def convolve(
    path: Path,
    threads: int,
    weights: FloatWeights,
    origins: np.ndarray,
    taps: np.ndarray,
    padded: np.ndarray,
    sums: np.ndarray,
    /,
) -> None: ...

class Carry:
    def __init__(self, state: Buffer, next: Buffer, initial: int, place: int, /) -> None: ...

_Stepped = Sequence[tuple[Buffer, Buffer]]

def scan(
    body: Sequence[Step], steps: int, feeds: _Stepped, carries: Sequence[Carry], results: _Stepped, restarts: bool, /
) -> Step: ...
def history(
    source: Buffer,
    result: Buffer,
    steps: int,
    taps: int,
    dilation: int,
    stride: int,
    phase: int,
    place: int,
    by_step: bool,
    /,
) -> Step: ...

class SpectrumPlan:
    def __init__(
        self,
        window: Sequence[int],
        cosines: Sequence[int],
        radices: Sequence[int],
        length: int,
        coefficient_bits: int,
        guard_bits: int,
        dropped_bits: int,
        gives_power: bool,
        /,
    ) -> None: ...

def spectrum(source: Buffer, result: Buffer, plan: SpectrumPlan, /) -> Step: ...
def compress(source: Buffer, result: Buffer, mantissa_bits: int, /) -> Step: ...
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

class Bytes(Enum):
    none = 0
    unsigned_pairs = 1
    unsigned_inputs = 2
    signed_inputs = 3

class Products(Enum):
    words = 0
    bytes = 1
    bursts = 2

class Lanes(Enum):
    channels = 0
    halves = 1
    pooled = 2
    depthwise = 3
    sliding = 4

class Kernels:
    lanes: int
    most_vectors: int
    bytes: Bytes
    def __init__(self, path: Path, /) -> None: ...

class Scaling:
    def __init__(
        self,
        offset: int,
        lefts: np.ndarray,
        multipliers: np.ndarray,
        product_addend: int,
        ties: np.ndarray,
        addends: np.ndarray,
        shifts: np.ndarray,
        /,
    ) -> None: ...

class Converter:
    def __init__(
        self, terms: Sequence[Scaling], scaling: Scaling, channels: int, zero_point: int, low: int, high: int, /
    ) -> None: ...

def convert(sources: Sequence[Buffer], result: Buffer, converter: Converter, /) -> Step: ...

class DotInput:
    def __init__(
        self,
        placement: np.ndarray,
        run: int,
        padded_size: int,
        digit_bytes: int,
        planes: int,
        offset: int,
        padding: int,
        /,
    ) -> None: ...

class DotParts:
    def __init__(self, limbs: int, limb_bits: int, chunk_taps: int, bias: Sequence[int], /) -> None: ...

def winograd(
    source: Buffer,
    result: Buffer,
    input: DotInput,
    origins: np.ndarray,
    line: int,
    inputs: int,
    channels: int,
    height: int,
    width: int,
    packed: np.ndarray,
    starts: np.ndarray,
    converter: Converter | None,
    /,
) -> Step: ...
def dot(
    source: Buffer,
    result: Buffer,
    tile_samples: int,
    input: DotInput,
    origins: np.ndarray,
    taps: np.ndarray,
    group_bytes: int,
    pool: int,
    products: Products,
    lanes: Lanes,
    vectors: int,
    groups: int,
    channels: int,
    period: int,
    packed: np.ndarray,
    starts: np.ndarray,
    carry_shift: int,
    burst: int,
    parts: DotParts | None,
    converter: Converter | None,
    /,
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
def vote(
    source: Buffer, result: Buffer, tests: Sequence[Sequence[int]], rules: Sequence[tuple[int, int, Sequence[int]]], /
) -> Step: ...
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
    format: tuple[int, int, int, int],
    taylor: Sequence[float],
    rate: float,
    momentum: float,
    state: Sequence[np.ndarray],
    noise: int,
    x: np.ndarray,
    targets: np.ndarray | None,
    /,
) -> tuple[np.ndarray, int]: ...

_Setting = tuple[int, int, int]

def count_conditional(
    path: Path, setting: _Setting, columns: Sequence[np.ndarray], start: Sequence[int], /
) -> list[int]: ...
def rule_logic(path: Path, setting: _Setting, columns: Sequence[np.ndarray], /) -> np.ndarray: ...
def increment_conditional(path: Path, setting: _Setting, columns: Sequence[np.ndarray], /) -> np.ndarray: ...
def logic_then_count(
    path: Path, logic: _Setting, count: _Setting, columns: Sequence[np.ndarray], start: Sequence[int], /
) -> list[int]: ...
