"""Runs an exported network from its manifest and .mem files alone, by docs/export.md. It uses no fxnn code."""

import itertools
import json
import math
from fractions import Fraction

import numpy as np


def shift_add_product(step, x, weight):
    if not x or not weight:
        return 0
    unit, whole = 2 ** step["log_frac_bits"], abs(x).bit_length() - 1
    log = whole + Fraction(math.floor((Fraction(abs(x), 2**whole) - 1) * unit) + abs(weight), unit)
    return int((1 + log % 1) * Fraction(2) ** (int(log) - step["log_shift"])) * (1 if x * weight > 0 else -1)


class Rebuilt:
    def __init__(self, folder, integers=object):
        self.folder, self.integers = folder, integers
        self.manifest = json.loads((folder / "manifest.json").read_text())

    def memory(self, name):
        about, radix = self.manifest["memories"][name], {"hex": 16, "binary": 2}[self.manifest["options"]["radix"]]
        words = [int(line, radix) for line in (self.folder / f"{name}.mem").read_text().splitlines()]
        assert len(words) == about["depth"]
        width = about["width"]
        values = np.array(
            [[w >> (width * i) & (2**width - 1) for i in range(about["per_word"])] for w in words], object
        )
        return values - (values >> (width - 1) << width) if about["signed"] else values

    def matrix(self, name):
        """A constant as (values of one neuron, neurons), padding neurons included."""
        constant = self.manifest["constants"][name]
        if "last_input_of" in constant:
            return self.matrix(constant["last_input_of"])[-1:]
        banks = []
        for part in constant["parts"]:
            words = self.memory(part["memory"])[part["address"] :][: part["rows"] * part["row_words"]]
            rows = words.reshape(part["rows"], -1)[:, : part["row_length"]]
            banks.append(rows.T if part["a_row_is"] == "neuron" else rows)
        return np.stack(banks, axis=-1).reshape(len(banks[0]), -1)

    def constant(self, step, key):
        if key not in step["constants"]:
            return step.get(key, 0)
        name = step["constants"][key]
        about = self.manifest["constants"][name]
        if about.get("sign_magnitude"):
            top = 2 ** (about["width"] - 1)
            patterns = self.arranged(step, key, name)
            return np.where(patterns >= top, top - patterns, patterns)
        return 2 * self.arranged(step, key, name) + 1 if about.get("odd") else self.arranged(step, key, name)

    def arranged(self, step, key, name):
        about = self.manifest["constants"][name]
        shape, size = about["shape"], math.prod(about["shape"])
        if key != "weights" or step["op"] == "embed" or (step["transposed"] and about["order"] == "keras"):
            return self.matrix(name)[0, :size].reshape(shape).astype(self.integers)
        neurons = step["result"]["shape"][-1]
        matrix = self.matrix(name)[: size // neurons, :neurons].astype(self.integers)
        if step["transposed"]:
            return matrix.reshape(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
        return matrix.reshape(shape)

    def run(self, inputs):
        results = {number: np.asarray(x).astype(self.integers) for number, x in zip(self.manifest["inputs"], inputs)}
        steps, loops = self.manifest["operations"], {loop["first"]: loop for loop in self.manifest.get("loops", [])}
        for number, step in enumerate(steps):
            if number in loops:
                results |= self.looped(loops[number], results)
            if number not in results:
                results[number] = self.result(step, [results[source] for source in step["inputs"]])
        return [results[number] for number in self.manifest["outputs"]]

    def result(self, step, sources):
        result = getattr(self, step["op"])(step, *sources)
        return result.reshape(len(result), *step["result"]["shape"]).astype(self.integers)

    def looped(self, loop, results):
        own, history = dict(list(enumerate(self.manifest["operations"]))[loop["first"] : loop["last"] + 1]), []
        for time in range(loop["steps"]):
            now = {
                source: results[source][:, [time]]
                for step in own.values()
                for source in step["inputs"]
                if source not in own
            }
            for number, step in own.items():
                shape = [1, step["result"]["shape"][-1]]
                if step["op"] != "state":
                    one_step = step | {"result": step["result"] | {"shape": shape}}
                    now[number] = self.result(one_step, [now[source] for source in step["inputs"]])
                elif history:
                    now[number] = history[-1][step["next"]]
                else:
                    now[number] = np.full((len(now[step["inputs"][0]]), *shape), step["initial"], self.integers)
            history.append(now)
        return {number: np.concatenate([now[number] for now in history], axis=1) for number in own}

    def frames(self, step, x):
        framing = step["framing"]
        margins = (0, 0), (framing["size"],) * 2, (0, 0)
        padded = np.pad(x.astype(np.int64), margins, "reflect" if framing["reflects"] else "constant")
        starts = framing["size"] - framing["before"] + framing["stride"] * np.arange(framing["count"])
        return np.stack([padded[:, start : start + framing["size"]] for start in starts], axis=1)

    def spectrum(self, step, x):
        cosines, length = self.constant(step, "cosines"), step["fft_length"]
        one, turn = cosines[0], len(cosines)

        def transform(words):
            n = len(words)
            if n == 1:
                return words
            radix = max(f for f in range(2, n + 1) if n % f == 0 and all(f % g for g in range(2, f)))
            parts = [transform(words[first::radix]) for first in range(radix)]
            sums = [0] * n
            for k, (number, part) in itertools.product(range(n), enumerate(parts)):
                angle = number * k * turn // n
                sums[k] += part[k % len(part)] * cosines[angle % turn]
                sums[k] += part[-k % len(part)] * cosines[(angle - turn // 4) % turn]
            return [(each + one // 2) // one for each in sums]

        windowed = ((x << step["guard_bits"]) * self.constant(step, "window") + one // 2) // one
        h = transform([*np.moveaxis(windowed, -1, 0), *[0 * x[..., 0]] * (length - x.shape[-1])])
        pairs = [(h[k], h[-k]) for k in range(length // 2 + 1)]
        bins = [[a * a + b * b] if step["gives_power"] else [b + a, b - a] for a, b in pairs]
        unit = 2 ** step["dropped_bits"]
        return (np.stack([*itertools.chain(*bins)], axis=-1) + unit // 2) // unit

    def compress(self, step, x):
        kept = step["mantissa_bits"]
        exponents = np.frompyfunc(lambda code: max(int(code).bit_length() - kept - 1, 0), 1, 1)(x)
        return (exponents << kept) + (x >> exponents)

    def slice(self, step, x):
        return x[..., step["start"] : step["stop"]]

    def embed(self, step, x):
        return self.constant(step, "weights")[x.astype(int)]

    def matmul(self, step, left, right):
        return (left[..., :, None, :] * right[..., None, :, :]).sum(axis=-1)

    def windows(self, step, x):
        """Each output position, with the taps that fall inside the input and what they see."""
        window = step["window"]
        for position in np.ndindex(*step["result"]["shape"][:-1]):
            if window is None:
                yield position, [(0, x[:, *position])]
                continue
            axes = zip(position, window["size"], window["strides"], window["dilation"], window["padding"])
            places = itertools.product(*([p * s + t * d - pad[0] for t in range(n)] for p, n, s, d, pad in axes))
            inside = [(t, at) for t, at in enumerate(places) if all(0 <= i < n for i, n in zip(at, x.shape[1:]))]
            yield position, [(tap, x[:, *at]) for tap, at in inside]

    def dot(self, step, x):
        kernel, neurons, groups = self.constant(step, "weights"), step["result"]["shape"][-1], step["groups"]
        if step["transposed"]:
            kernel = np.flip(kernel, tuple(range(kernel.ndim - 2))).swapaxes(-1, -2)
        kernel = kernel.reshape(-1, x.shape[-1] // groups, groups, neurons // groups).swapaxes(1, 2)
        sums = np.zeros((len(x), *step["result"]["shape"]), self.integers)
        for position, taps in self.windows(step, x):
            for tap, seen in taps:
                if "log_shift" in step:
                    product = np.frompyfunc(lambda a, b: shift_add_product(step, a, b), 2, 1)
                    terms = product(seen.reshape(len(x), groups, -1, 1), kernel[tap]).sum(axis=2)
                else:
                    terms = seen.reshape(len(x), groups, 1, -1) @ kernel[tap]
                sums[:, *position] += terms.reshape(len(x), -1)
        bias = self.constant(step, "bias") << self.constant(step, "bias_shift")
        return (sums << self.constant(step, "sum_shift")) + bias

    def rounded(self, step, x, key="shift"):
        shift = np.asarray(self.constant(step, key)).astype(self.integers)
        dropped = np.maximum(shift, 0)
        floor = (x << np.maximum(-shift, 0)) >> dropped
        twice_rest, unit = 2 * (x - (x >> dropped << dropped)), np.ones_like(x) << dropped
        on_tie = {"up": True, "down": False, "even": floor % 2 == 1, "away": x > 0, "to_zero": x < 0}
        if step["rounding"].startswith("half_"):
            up = (twice_rest > unit) | ((twice_rest == unit) & on_tie[step["rounding"].removeprefix("half_")])
        else:
            up = (twice_rest > 0) & {"floor": False, "ceil": True, "to_zero": x < 0}[step["rounding"]]
        return floor + up.astype(int).astype(self.integers)

    def requantize(self, step, x):
        y = self.rounded(step, x)
        y = y if step["low"] is None else np.maximum(y, step["low"])
        y = y if step["high"] is None else np.minimum(y, step["high"])
        width, signed = step["result"]["width"], step["result"]["signed"]
        least, most = -(2 ** (width - 1)) * signed, 2 ** (width - signed) - 1
        if step["overflow"] == "wrap":
            return (y - least) % 2**width + least
        if step["overflow"] == "zero":
            return np.where((least <= y) & (y <= most), y, 0)
        return np.minimum(np.maximum(y, -most * signed if step["overflow"] == "symmetric" else least), most)

    def truncate(self, step, x):
        dropped = np.asarray(self.constant(step, "dropped_bits")).astype(self.integers)
        return np.where(dropped < step["result"]["width"], x >> dropped << dropped, 0)

    def offset(self, step, x):
        return x + step["amount"]

    def magnify(self, step, x):
        return x * self.constant(step, "multipliers")

    def rescale(self, step, x):
        products = x * self.constant(step, "multipliers") + self.constant(step, "addend")
        y = self.rounded(step, products >> step["product_shift"]) + step["zero_point"]
        return np.minimum(np.maximum(y, step["low"]), step["high"])

    def threshold(self, step, x):
        reached = (x * self.constant(step, "directions"))[..., None, :] >= self.constant(step, "thresholds")
        return self.constant(step, "levels")[reached.sum(axis=-2)]

    def narrow(self, step, x):
        y = self.rounded(step, x, "dropped_bits") << self.constant(step, "dropped_bits") - step["shift"]
        lows, highs = self.constant(step, "lows"), self.constant(step, "highs")
        if step["overflow"] == "wrap":
            return ((y - lows) & (highs - lows)) + lows
        return np.minimum(np.maximum(y, lows), highs)

    def reduce(self, step, x):
        combine = np.max if step["maximum"] else np.sum
        return np.stack([combine([seen for _, seen in taps], axis=0) for _, taps in self.windows(step, x)], axis=1)

    def add(self, step, *terms):
        return sum(sign * (x << shift) for x, sign, shift in zip(terms, step["signs"], step["shifts"]))

    def multiply(self, step, left, right):
        return left * right

    def rectify(self, step, x):
        below = self.constant(step, "slopes") * (x - step["threshold"])
        return np.where(x > step["threshold"], np.minimum(x, step["cap"]) << step["shift"], below)

    def lookup(self, step, x):
        return self.constant(step, "table")[(x - step["first_code"]).astype(int)]

    def softmax(self, step, x):
        table, unit = self.constant(step, "table"), 2 ** step["index_shift"]
        index = (x.max(axis=-1, keepdims=True) - x + unit - 1) // unit
        powers = table[np.minimum(index, len(table) - 1).astype(int)]
        return powers * (2 ** step["reciprocal_bits"] // powers.sum(axis=-1, keepdims=True))

    def argmax(self, step, x):
        return x.argmax(axis=-1)

    def reshape(self, step, x):
        return x

    def rearrange(self, step, x):
        x = x.transpose(0, *(axis + 1 for axis in step["order"]))
        with_zeros = np.zeros([n + 1 for n in x.shape], self.integers)
        with_zeros[tuple(map(slice, x.shape))] = x
        return with_zeros[np.ix_(range(len(x)), *step["picks"])]

    def concatenate(self, step, *parts):
        return np.concatenate(parts, step["axis"] + 1)
