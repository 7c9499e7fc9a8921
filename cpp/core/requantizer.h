// Moves the binary point of integer codes: round once, clip, then handle overflow.
#pragma once

#include <optional>

#include "core/format.h"

namespace fxnn {

struct Rescaling {
  std::vector<int> shifts;  // One for each channel; positive drops bits.
  int source_bits;          // The sign included.
  Format format;
  std::optional<int128> low, high;  // A ReLU's limits, in output codes.

  // Longer shifts give the same results: a quotient of at most 1/4, or a product whose kept bits are zero.
  int right(size_t channel) const { return std::clamp(shifts[channel], 0, source_bits + 1); }
  int left(size_t channel) const { return std::clamp(-shifts[channel], 0, format.width + 1); }

  int working_bits() const {
    int bits = std::max(source_bits, format.width) + 1;
    for (size_t c = 0; c < shifts.size(); ++c) bits = std::max({bits, right(c) + 2, source_bits + left(c)});
    for (const auto& limit : {low, high}) {
      while (limit && bits < 128 && (*limit >> (bits - 1)) != (*limit >> 127)) ++bits;
    }
    return bits;
  }
};

// Every rounding is floor((x + addend) / 2^shift), with an addend that may depend on the sign of x
// or on the lowest bit kept.
template <class T>
struct Addend {
  T always = 0, if_negative = 0, if_odd = 0;

  Addend(Rounding rounding, int shift) {
    if (shift == 0) return;
    const T half = T{1} << (shift - 1), almost_one = half - 1 + half;
    switch (rounding) {
      case Rounding::floor:
        break;
      case Rounding::ceil:
        always = almost_one;
        break;
      case Rounding::to_zero:
        if_negative = almost_one;
        break;
      case Rounding::half_up:
        always = half;
        break;
      case Rounding::half_down:
        always = half - 1;
        break;
      case Rounding::half_even:
        always = half - 1, if_odd = 1;
        break;
      case Rounding::half_away:
        always = half, if_negative = -1;
        break;
      case Rounding::half_to_zero:
        always = half - 1, if_negative = 1;
        break;
    }
  }
};

// Each channel's shift and addend, repeated to fill a block.
template <class T>
struct Roundings {
  std::vector<T> shifts, always, if_negative, if_odd;
};

template <class T>
Roundings<T> roundings_of(Rounding rounding, const std::vector<int>& shifts) {
  std::vector<T> always, if_negative, if_odd;
  for (int shift : shifts) {
    const Addend<T> addend(rounding, shift);
    always.push_back(addend.always);
    if_negative.push_back(addend.if_negative);
    if_odd.push_back(addend.if_odd);
  }
  return {repeat_to_block<T>(shifts), repeat_to_block<T>(always), repeat_to_block<T>(if_negative),
          repeat_to_block<T>(if_odd)};
}

template <class T>
T shift_and_round(T x, T right, T always, T if_negative, T if_odd) {
  return (x + always + (x < 0 ? if_negative : T{0}) + ((x >> right) & if_odd)) >> right;
}

// x * 2^left for left <= 65, except that a product past 2^66 keeps only its sign and its low 66 bits.
// No format can tell the difference, and the result fits.
inline int128 shift_left_bounded(int128 x, int left) {
  const int128 limit = int128{1} << (66 - left);
  if (x >= limit) x = limit + (x & (limit - 1));
  if (x < -limit) x = -2 * limit + (x & (limit - 1));
  return x << left;
}

// Applies a format's overflow rule without a branch, so that loops around it vectorize.
template <class T>
class OverflowRule {
 public:
  explicit OverflowRule(const Format& format)
      : min_(static_cast<T>(format.min_code())),
        max_(static_cast<T>(format.max_code())),
        wrap_mask_(format.overflow == Overflow::wrap ? max_ - min_ : T{0}),
        wrap_sign_(format.overflow == Overflow::wrap ? -min_ : T{0}),
        saturate_mask_(format.saturates() ? -1 : 0) {}

  T operator()(T x) const {
    const T clamped = std::min(std::max(x, min_), max_);
    const T wrapped = ((x & wrap_mask_) ^ wrap_sign_) - wrap_sign_;
    return clamped == x ? x : (clamped & saturate_mask_) | wrapped;
  }

 private:
  T min_, max_, wrap_mask_, wrap_sign_, saturate_mask_;
};

template <class T>
class Requantizer {
 public:
  explicit Requantizer(const Rescaling& rescaling) : overflow_(rescaling.format) {
    const Format& format = rescaling.format;
    std::vector<int> right, left;
    for (size_t c = 0; c < rescaling.shifts.size(); ++c) {
      right.push_back(rescaling.right(c));
      left.push_back(rescaling.left(c));
    }
    roundings_ = roundings_of<T>(format.rounding, right);
    left_ = repeat_to_block<T>(left);
    plain_ = format.saturates();
    for (size_t c = 0; c < left.size(); ++c) {
      plain_ = plain_ && left[c] == 0 && roundings_.if_negative[c] == 0 && roundings_.if_odd[c] == 0;
    }

    const T largest = ((T{1} << (8 * sizeof(T) - 2)) - 1) * 2 + 1;
    low_ = rescaling.low ? static_cast<T>(*rescaling.low) : -largest - 1;
    high_ = rescaling.high ? static_cast<T>(*rescaling.high) : largest;
    if (format.saturates()) low_ = overflow_(low_), high_ = overflow_(high_);
  }

  // The first code belongs to channel 0.
  void operator()(Path path, Codes from, Codes to, size_t count) const {
    const size_t block = left_.size();
    std::vector<T> loaded(from.holds<T>() ? 0 : block);
    std::vector<T> results(to.holds<int16_t>() ? 0 : block);
    for_each_block(count, block, [&](size_t start, size_t length) {
      const T* x = load(path, from.from(start), length, loaded.data());
      if (to.holds<int16_t>()) return apply(path, x, to.as<int16_t>() + start, length);
      apply(path, x, results.data(), length);
      store(path, results.data(), length, to.from(start));
    });
  }

 private:
  template <class Out>
  void apply(Path path, const T* x, Out* results, size_t count) const {
    const T *right = roundings_.shifts.data(), *left = left_.data(), *always = roundings_.always.data();
    const T *if_negative = roundings_.if_negative.data(), *if_odd = roundings_.if_odd.data();
    run_widest(path, [=, plain = plain_, low_limit = low_, high_limit = high_, rule = overflow_] {
      Out* __restrict out = results;
      const T low = low_limit, high = high_limit;
      const size_t length = count;
      if (plain) {
        for (size_t i = 0; i < length; ++i) {
          const T rounded = (x[i] + always[i]) >> right[i];
          out[i] = static_cast<Out>(std::min(std::max(rounded, low), high));
        }
        return;
      }
      const OverflowRule<T> overflow = rule;
      for (size_t i = 0; i < length; ++i) {
        T value = shift_and_round(x[i], right[i], always[i], if_negative[i], if_odd[i]);
        if constexpr (sizeof(T) == 16) {
          if (left[i] != 0) value = shift_left_bounded(value, static_cast<int>(left[i]));
        } else {
          value <<= left[i];
        }
        out[i] = static_cast<Out>(overflow(std::min(std::max(value, low), high)));
      }
    });
  }

  Roundings<T> roundings_;
  std::vector<T> left_;
  T low_, high_;
  OverflowRule<T> overflow_;
  bool plain_;  // Add, shift right and clamp are enough.
};

}  // namespace fxnn
