// The steps for the integer graph's primitives, whose numpy methods are their specifications.
// fxnn/engine/steps.py says which primitive takes which. dot.h and converter.h have the other two steps.
#pragma once

#include <tuple>

#include "core/program.h"
#include "core/requantizer.h"

namespace fxnn {

// A dot product by adding logarithms.
struct LogDotPlan {
  std::vector<int32_t> members;  // For each output position and tap, the input position; -1 on padding.
  size_t taps, inputs, groups;
  std::vector<int32_t> weights;  // [tap][input][channel]: what to add to the bits of an input as a float.
  int log_frac_bits;
  std::vector<int128> bias;
};

Step log_dot(Buffer from, Buffer to, LogDotPlan plan);

Step requantize(Buffer from, Buffer to, const Rescaling& rescaling);
Step add(std::vector<Buffer> from, Buffer to, std::vector<int> shifts, std::vector<int> signs);
Step multiply(Buffer left, Buffer right, Buffer to);
Step mask(Buffer from, Buffer to, const std::vector<int64_t>& masks);
Step rectify(Buffer from, Buffer to, const std::vector<int64_t>& slopes, int shift, int64_t threshold, int64_t cap);
Step lookup(Buffer from, Buffer to, std::vector<int64_t> table, int32_t first_code);

struct RescalePlan {
  std::vector<int64_t> multipliers, addends;
  int product_shift;
  std::vector<int> shifts;
  Format format;
  int64_t zero_point, low, high;
  int product_bits, other_bits;  // That the products need, and that all other values do.
};

Step offset(Buffer from, Buffer to, int64_t amount);
Step rescale(Buffer from, Buffer to, const RescalePlan& plan);
// `bits` hold every value that these two work with.
Step threshold(Buffer from, Buffer to, int bits, const std::vector<std::vector<int64_t>>& thresholds,
               const std::vector<int64_t>& directions, const std::vector<int64_t>& levels);
Step narrow(Buffer from, Buffer to, int bits, Format rules, const std::vector<int>& dropped_bits,
            const std::vector<int64_t>& lows, const std::vector<int64_t>& highs);

// Output position p covers the input positions members[starts[p]] to members[starts[p + 1] - 1].
Step reduce(Buffer from, Buffer to, bool maximum, size_t channels, std::vector<int32_t> starts,
            std::vector<int32_t> members);
// Copies runs of elements; a negative source gives zeros.
Step rearrange(Buffer from, Buffer to, std::vector<int32_t> sources, size_t run);
Step concatenate(std::vector<Buffer> from, Buffer to, size_t rows);
Step slice(Buffer from, Buffer to, size_t channels, size_t start, size_t stop);
Step embed(Buffer from, Buffer to, const std::vector<int64_t>& table, size_t channels);

// Each of `rows` rows of a left matrix times each of the `columns` rows of a right one, which have `depth` values.
Step matmul(Buffer left, Buffer right, Buffer to, size_t rows, size_t columns, size_t depth);

// A tensor for all steps, and the same for one step.
using Stepped = std::pair<Buffer, Buffer>;

struct Carry {
  Buffer state, next;
  int64_t initial;
  size_t place;  // In what a stream keeps.
};

// Runs the body once for each step: `feeds` go in, `results` come out, and each carry's next becomes its state.
Step scan(std::vector<Step> body, size_t steps, std::vector<Stepped> feeds, std::vector<Carry> carries,
          std::vector<Stepped> results, bool restarts);
// From `place` on, a stream keeps the index of the newest step, and then a ring of (taps - 1) * dilation + 1 steps.
// A result has each channel's taps together or, `by_step`, each tap's channels.
Step history(Buffer from, Buffer to, size_t steps, size_t taps, size_t dilation, size_t stride, size_t phase,
             size_t place, bool by_step);

struct SpectrumPlan {
  std::vector<int32_t> window, cosines;
  std::vector<size_t> radices;
  size_t length;
  int coefficient_bits, guard_bits, dropped_bits;
  bool gives_power;
};

Step spectrum(Buffer from, Buffer to, SpectrumPlan plan);
Step compress(Buffer from, Buffer to, int mantissa_bits);

Step softmax(Buffer from, Buffer to, size_t classes, std::vector<int64_t> table, int index_shift, int reciprocal_bits);
Step argmax(Buffer from, Buffer to, size_t classes);

// The signs 0 to 3 are >, not >, == and !=. A NaN passes none.
using VoteTest = std::tuple<size_t, int, int32_t>;                  // A column, a sign and the bits of a float.
using VoteRule = std::tuple<size_t, int64_t, std::vector<size_t>>;  // A class, a weight and its tests.
Step vote(Buffer from, Buffer to, std::vector<VoteTest> tests, std::vector<VoteRule> rules);

}  // namespace fxnn
