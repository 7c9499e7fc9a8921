// The step of a ShiftAddDot, which multiplies by adding logarithms.
#include <bit>
#include <stdexcept>

#include "kernels/steps.h"

namespace fxnn {
namespace {

// The bits of a float are a shift-add logarithm: exponent, then mantissa. So adding a weight's logarithm to them
// multiplies, signs included, and converting to an integer is EXP with its truncation.
inline uint32_t as_logarithm(int64_t code, uint32_t kept_bits) {
  const uint64_t bits = std::bit_cast<uint64_t>(static_cast<double>(code));
  const uint32_t sign = static_cast<uint32_t>(bits >> 32) & 0x80000000u;
  const uint32_t rest = static_cast<uint32_t>((bits << 1 >> 30) - (uint64_t{1023 - 127} << 23));
  return (sign | rest) & kept_bits;
}

template <class In, class Sum>
void log_dot_row(const LogDotPlan& plan, const In* sample, const int32_t* members, Sum* __restrict sums) {
  const size_t group_inputs = plan.inputs / plan.groups, group_channels = plan.bias.size() / plan.groups;
  const uint32_t kept_bits = ~uint32_t{0} << (23 - plan.log_frac_bits);
  for (size_t tap = 0; tap < plan.taps; ++tap) {
    if (members[tap] < 0) continue;
    const In* pixel = sample + members[tap] * plan.inputs;
    for (size_t group = 0; group < plan.groups; ++group) {
      for (size_t input = 0; input < group_inputs; ++input) {
        const int64_t code = static_cast<int64_t>(pixel[group * group_inputs + input]);
        if (code == 0) continue;
        const uint32_t logarithm = as_logarithm(code, kept_bits);
        const size_t first = group * group_channels;
        const int32_t* weights = plan.weights.data() + (tap * group_inputs + input) * plan.bias.size() + first;
        for (size_t c = 0; c < group_channels; ++c) {
          sums[first + c] += static_cast<int32_t>(std::bit_cast<float>(logarithm + weights[c]));
        }
      }
    }
  }
}

}  // namespace

Step log_dot(Buffer from, Buffer to, LogDotPlan plan) {
  return visit_storage(from.type, [&]<class In>(In) -> Step {
    return visit_storage(to.type, [&]<class Sum>(Sum) -> Step {
      if constexpr (sizeof(In) > 8 || sizeof(Sum) < 4) {
        throw std::logic_error("a shift-add dot has inputs of at most 64 bits, and sums of at least 32");
      } else {
        return {[=, bias = std::vector<Sum>(plan.bias.begin(), plan.bias.end())](Tile& tile) {
          run_on(tile.path, [&] {
            Sum* sums = tile[to].as<Sum>();
            for (size_t sample = 0; sample < tile.samples; ++sample) {
              for (size_t at = 0; at < plan.members.size(); at += plan.taps, sums += bias.size()) {
                std::copy(bias.begin(), bias.end(), sums);
                log_dot_row(plan, tile[from].as<In>() + sample * from.size, plan.members.data() + at, sums);
              }
            }
          });
        }};
      }
    });
  });
}

}  // namespace fxnn
