#include <bit>
#include <cmath>

#include "kernels/steps.h"

namespace fxnn {
namespace {

// A fixed count of channels lets the compiler keep them in one vector.
template <size_t kChannels, bool kMaximum, class In, class Out>
void reduce_channels(const In* x, const int32_t* member, const int32_t* end, size_t stride, Out* out) {
  Out results[kChannels];
  for (size_t c = 0; c < kChannels; ++c) results[c] = x[*member * stride + c];
  while (++member != end) {
    const In* pixel = x + *member * stride;
#pragma GCC unroll 1
    for (size_t c = 0; c < kChannels; ++c) {
      const Out value = pixel[c];
      results[c] = kMaximum ? std::max(results[c], value) : static_cast<Out>(results[c] + value);
    }
  }
  for (size_t c = 0; c < kChannels; ++c) out[c] = results[c];
}

template <bool kMaximum, class In, class Out>
Step reduce_as(Buffer from, Buffer to, size_t channels, const std::vector<int32_t>& starts,
               const std::vector<int32_t>& members) {
  return {[=](Tile& tile) {
    run_on(tile.path, [&] {
      Out* out = tile[to].as<Out>();
      for (size_t sample = 0; sample < tile.samples; ++sample) {
        const In* x = tile[from].as<In>() + sample * from.size;
        for (size_t position = 0; position + 1 < starts.size(); ++position, out += channels) {
          const int32_t *first = members.data() + starts[position], *end = members.data() + starts[position + 1];
          size_t c = 0;
          for (; c + 8 <= channels; c += 8) reduce_channels<8, kMaximum>(x + c, first, end, channels, out + c);
          for (; c < channels; ++c) reduce_channels<1, kMaximum>(x + c, first, end, channels, out + c);
        }
      }
    });
  }};
}

template <class Action>
Step for_each_row(Buffer from, Buffer to, size_t classes, size_t results_per_row, Action action) {
  return {[=](Tile& tile) {
    const int64_t* x = load(tile.path, tile[from], tile.count(from), tile.scratch<int64_t>(0, tile.count(from)));
    int64_t* results = tile.scratch<int64_t>(1, tile.count(to));
    for (size_t row = 0; row < tile.count(from) / classes; ++row) {
      action(x + row * classes, results + row * results_per_row);
    }
    store(tile.path, results, tile.count(to), tile[to]);
  }};
}

}  // namespace

Step reduce(Buffer from, Buffer to, bool maximum, size_t channels, std::vector<int32_t> starts,
            std::vector<int32_t> members) {
  return visit_storage(from.type, [&]<class In>(In) -> Step {
    if (maximum) return reduce_as<true, In, In>(from, to, channels, starts, members);
    return visit_storage(to.type, [&]<class Out>(Out) -> Step {
      using Sum = std::conditional_t<sizeof(Out) < sizeof(In), In, Out>;  // A sum is never the narrower.
      return reduce_as<false, In, Sum>(from, to, channels, starts, members);
    });
  });
}

Step softmax(Buffer from, Buffer to, size_t classes, std::vector<int64_t> table, int index_shift, int reciprocal_bits) {
  return for_each_row(from, to, classes, classes, [=](const int64_t* x, int64_t* out) {
    const int64_t largest = *std::max_element(x, x + classes), last = static_cast<int64_t>(table.size()) - 1;
    int64_t total = 0;
    for (size_t i = 0; i < classes; ++i) {
      out[i] = table[std::min(-((x[i] - largest) >> index_shift), last)];
      total += out[i];
    }
    const int64_t reciprocal = (int64_t{1} << reciprocal_bits) / total;
    for (size_t i = 0; i < classes; ++i) out[i] *= reciprocal;
  });
}

Step argmax(Buffer from, Buffer to, size_t classes) {
  return for_each_row(from, to, classes, 1,
                      [=](const int64_t* x, int64_t* out) { *out = std::max_element(x, x + classes) - x; });
}

Step vote(Buffer from, Buffer to, std::vector<VoteTest> tests, std::vector<VoteRule> rules) {
  return for_each_row(from, to, from.size, to.size, [=](const int64_t* row, int64_t* scores) {
    const auto passes = [&](size_t test) {
      const auto [column, sign, bits] = tests[test];
      const float x = std::bit_cast<float>(static_cast<int32_t>(row[column])), bound = std::bit_cast<float>(bits);
      return !std::isnan(x) && (sign < 2 ? x > bound : x == bound) != (sign % 2 == 1);
    };
    std::fill_n(scores, to.size, 0);
    for (const auto& [label, weight, members] : rules)
      scores[label] += weight * std::all_of(members.begin(), members.end(), passes);
  });
}

}  // namespace fxnn
