// Requantizing in 32-bit lanes. Each path's file includes this within its own instruction set.
#pragma once

#include "vectors/kernels.h"

namespace fxnn {
namespace {

// Four vectors fill one with bytes, and are work enough to hide the branches between the stages.
template <class V>
class Values {
 public:
  static constexpr size_t kCount = 4 * V::kLanes;

  Values(Codes from, size_t index) {
    if (from.type == Type::i32) {
      FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = load(from.as<int32_t>() + index, v);
    } else if (from.type == Type::u8) {
      widen(from.as<uint8_t>() + index);
    } else if (from.type == Type::i8) {
      widen(from.as<int8_t>() + index);
    } else if (from.type == Type::i16) {
      widen(from.as<int16_t>() + index);
    } else {
      widen(from.as<uint16_t>() + index);
    }
  }

  void apply(const Stages& stages, size_t channel) {
    add(stages.offset);
    if (stages.lefts) combine<V::shift_left>(stages.lefts + channel);
    if (stages.multipliers) multiply(stages, channel);
    if (stages.ties) combine<add_if_negative>(stages.ties + channel);
    if (stages.addends) combine<V::add>(stages.addends + channel);
    if (stages.shifts) combine<V::shift_right>(stages.shifts + channel);
  }

  template <auto kOperation>
  void combine(const int32_t* numbers) {
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = kOperation(x_[v], load(numbers, v));
  }

  void multiply(const Stages& stages, size_t channel) {
    const int32_t* factors = stages.multipliers + channel;
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = V::high_half(x_[v], load(factors, v), stages.product_addend);
  }

  void add(int32_t amount) {
    if (!amount) return;
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = V::add(x_[v], V::fill(amount));
  }

  void add(const Values& other) { FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = V::add(x_[v], other.x_[v]); }

  void clamp(int32_t low, int32_t high) {
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = V::min(V::max(x_[v], V::fill(low)), V::fill(high));
  }

  void store(Codes to, size_t index) const {
    if (to.type == Type::u8) return V::narrow(to.as<uint8_t>() + index, x_);
    if (to.type == Type::i16) return V::narrow(to.as<int16_t>() + index, x_);
    if (to.type == Type::i8) return V::narrow(to.as<int8_t>() + index, x_);
    if (to.type == Type::u16) return V::narrow(to.as<uint16_t>() + index, x_);
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) V::store(to.as<int32_t>() + index + v * V::kLanes, x_[v]);
  }

 private:
  using Vector = typename V::Vector;

  static Vector load(const int32_t* numbers, int vector) { return V::load(numbers + vector * V::kLanes); }
  static Vector add_if_negative(Vector x, Vector amount) { return V::add(x, V::if_negative(x, amount)); }

  template <class T>
  void widen(const T* codes) {
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) x_[v] = V::widen(codes + v * V::kLanes);
  }

  Vector x_[4];
};

template <class V, bool kTwoTerms>
FXNN_INLINE_CALLEES void convert_all(const Conversion work) {
  for (size_t index = 0, channel = 0; index < work.count; index += Values<V>::kCount) {
    Values<V> values(work.from[0], index);
    if constexpr (kTwoTerms) {
      Values<V> second(work.from[1], index);
      values.apply(work.term_stages[0], channel);
      second.apply(work.term_stages[1], channel);
      values.add(second);
    }
    values.apply(work.stages, channel);
    values.add(work.zero_point);
    values.clamp(work.low, work.high);
    values.store(work.to, index);
    channel += Values<V>::kCount;
    if (channel >= work.period) channel -= work.period;
  }
}

// What follows most dots: a shift, and in TFLite a multiplier before it. It is faster with its stages and types known.
template <class V, Type kType, class Code, bool kMultiplies>
FXNN_INLINE_CALLEES void shift_and_clamp(const Conversion work) {
  const bool store_clamps =
      work.low == std::numeric_limits<Code>::min() && work.high == std::numeric_limits<Code>::max();
  for (size_t index = 0, channel = 0; index < work.count; index += Values<V>::kCount) {
    Values<V> values({work.from[0].data, Type::i32}, index);
    if constexpr (kMultiplies) {
      values.multiply(work.stages, channel);
      values.template combine<V::add>(work.stages.addends + channel);
    }
    values.template combine<V::shift_right>(work.stages.shifts + channel);
    if (!store_clamps) values.clamp(work.low, work.high);
    values.store({work.to.data, kType}, index);
    channel += Values<V>::kCount;
    if (channel >= work.period) channel -= work.period;
  }
}

template <class V, bool kMultiplies>
void shift_and_clamp(const Conversion& work) {
  if (work.to.type == Type::u8) return shift_and_clamp<V, Type::u8, uint8_t, kMultiplies>(work);
  if (work.to.type == Type::i8) return shift_and_clamp<V, Type::i8, int8_t, kMultiplies>(work);
  if (work.to.type == Type::u16) return shift_and_clamp<V, Type::u16, uint16_t, kMultiplies>(work);
  shift_and_clamp<V, Type::i16, int16_t, kMultiplies>(work);
}

template <class V>
void convert(const Conversion& work) {
  if (work.terms == 2) return convert_all<V, true>(work);
  if (work.from[0].type == Type::i32 && size_of(work.to.type) <= 2 && !work.zero_point) {
    if (work.stages.only_shifts()) return shift_and_clamp<V, false>(work);
    if (work.stages.multiplies_and_rounds()) return shift_and_clamp<V, true>(work);
  }
  convert_all<V, false>(work);
}

}  // namespace
}  // namespace fxnn
