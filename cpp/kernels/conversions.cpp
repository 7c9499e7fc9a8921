// Offsets, rescalings and staircases of any width. Rescalings that fit 32 bits may go to converter.h instead.
#include "kernels/steps.h"

namespace fxnn {
namespace {

// Calls `convert(x, results, length)` for each block, with both arrays in the type T.
template <class T, class Convert>
Step in_blocks(Buffer from, Buffer to, size_t block, Convert convert) {
  return {[=](Tile& tile) {
    for_each_block(tile.count(to), block, [&](size_t start, size_t length) {
      const T* x = load(tile.path, tile[from].from(start), length, tile.scratch<T>(0, block));
      const bool in_place = tile[to].holds<T>();
      T* results = in_place ? tile[to].as<T>() + start : tile.scratch<T>(1, block);
      run_on(tile.path, [&] { convert(x, results, length); });
      if (!in_place) store(tile.path, results, length, tile[to].from(start));
    });
  }};
}

// Products have the type Wide, and all else fits T.
template <class T, class Wide>
Step rescale_as(Buffer from, Buffer to, const RescalePlan& plan) {
  const auto multipliers = repeat_to_block<T>(plan.multipliers);
  const auto addends = repeat_to_block<Wide>(plan.addends);
  const auto roundings = roundings_of<T>(plan.format.rounding, plan.shifts);
  const T zero = static_cast<T>(plan.zero_point);
  const T low = static_cast<T>(plan.low - plan.zero_point), high = static_cast<T>(plan.high - plan.zero_point);
  const int product_shift = plan.product_shift;
  return in_blocks<T>(from, to, multipliers.size(), [=](const T* x, T* __restrict out, size_t length) {
    const T *factors = multipliers.data(), *shifts = roundings.shifts.data(), *always = roundings.always.data();
    const T *if_negative = roundings.if_negative.data(), *if_odd = roundings.if_odd.data();
    const Wide* terms = addends.data();
    for (size_t i = 0; i < length; ++i) {
      const T product = static_cast<T>((Wide{x[i]} * factors[i] + terms[i]) >> product_shift);
      const T rounded = shift_and_round(product, shifts[i], always[i], if_negative[i], if_odd[i]);
      out[i] = std::min(std::max(rounded, low), high) + zero;
    }
  });
}

}  // namespace

Step offset(Buffer from, Buffer to, int64_t amount) {
  return visit_storage(std::max(from.type, to.type), [&]<class T>(T) {
    return in_blocks<T>(from, to, 4 * kBlock, [=](const T* x, T* __restrict out, size_t length) {
      for (size_t i = 0; i < length; ++i) out[i] = static_cast<T>(x[i] + static_cast<T>(amount));
    });
  });
}

Step rescale(Buffer from, Buffer to, const RescalePlan& plan) {
  if (plan.product_bits > 64 || plan.other_bits > 64) return rescale_as<int128, int128>(from, to, plan);
  if (plan.other_bits > 32) return rescale_as<int64_t, int64_t>(from, to, plan);
  return rescale_as<int32_t, int64_t>(from, to, plan);
}

Step threshold(Buffer from, Buffer to, int bits, const std::vector<std::vector<int64_t>>& thresholds,
               const std::vector<int64_t>& directions, const std::vector<int64_t>& levels) {
  return visit_working_type(bits, [&]<class T>(T) {
    std::vector<std::vector<T>> rows;
    for (const auto& row : thresholds) rows.push_back(repeat_to_block<T>(row));
    const std::vector<T> signs = repeat_to_block<T>(directions);
    return in_blocks<T>(from, to, signs.size(), [=](const T* x, T* __restrict out, size_t length) {
      std::fill_n(out, length, static_cast<T>(levels[0]));
      for (size_t row = 0; row < rows.size(); ++row) {
        const T level = static_cast<T>(levels[row + 1]), *least = rows[row].data(), *sign = signs.data();
        for (size_t i = 0; i < length; ++i) out[i] = x[i] * sign[i] >= least[i] ? level : out[i];
      }
    });
  });
}

Step narrow(Buffer from, Buffer to, int bits, Format rules, const std::vector<int>& dropped_bits,
            const std::vector<int64_t>& lows, const std::vector<int64_t>& highs) {
  return visit_working_type(bits, [&]<class T>(T) {
    const auto r = roundings_of<T>(rules.rounding, dropped_bits);
    const std::vector<T> low = repeat_to_block<T>(lows), high = repeat_to_block<T>(highs);
    const T shift = *std::min_element(dropped_bits.begin(), dropped_bits.end());
    const bool wraps = rules.overflow == Overflow::wrap;
    return in_blocks<T>(from, to, low.size(), [=](const T* x, T* __restrict out, size_t length) {
      for (size_t i = 0; i < length; ++i) {
        const T rounded = shift_and_round(x[i], r.shifts[i], r.always[i], r.if_negative[i], r.if_odd[i]);
        const T on_grid = rounded << static_cast<int>(r.shifts[i] - shift);
        out[i] = wraps ? ((on_grid - low[i]) & (high[i] - low[i])) + low[i] : std::clamp(on_grid, low[i], high[i]);
      }
    });
  });
}

}  // namespace fxnn
