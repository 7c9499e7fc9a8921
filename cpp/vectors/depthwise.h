// The inner loop of a depthwise dot, in which each lane has inputs of its own. Each path's file includes this.
#pragma once

#include "vectors/kernels.h"

namespace fxnn {
namespace {

// Four vectors of results that lie side by side. Interleaving the digits of two or four pixels makes each lane a tap.
template <class V, Products kProducts>
class Strip {
 public:
  static constexpr size_t kCount = 4 * V::kLanes;
  static constexpr size_t kDigitBytes = kProducts == Products::words ? 2 : 1;

  static constexpr size_t kPixels = 4 / kDigitBytes;  // In a tap.

  // One tap for each result.
  struct Taps {
    typename V::Vector x[4];

    Taps(const char* digits, const int32_t* pixels) {
      FXNN_UNROLLED for (size_t v = 0; v < 4; ++v) x[v] =
          V::load(digits + pixels[v % kPixels] + v / kPixels * sizeof x[0]);
      // Of four pixels, 0 and 2 meet first, so that the second round leaves the bytes of each tap in order.
      if constexpr (kPixels == 4) V::template zip<1>(x[0], x[2]), V::template zip<1>(x[1], x[3]);
      V::template zip<kDigitBytes>(x[0], x[1]), V::template zip<kDigitBytes>(x[2], x[3]);
    }
  };

  explicit Strip(const int32_t* starts) { FXNN_UNROLLED for (int v = 0; v < 4; ++v) sums_[v] = load(starts, v); }

  void add(const Taps& taps, const int32_t* weights) {
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) {
      if constexpr (kProducts == Products::words) {
        sums_[v] = V::add_words(sums_[v], V::as_words(taps.x[v]), V::as_words(load(weights, v)));
      } else {
        sums_[v] = V::add_bytes(sums_[v], taps.x[v], load(weights, v));
      }
    }
  }

  void carry(int shift, const Strip& higher) {
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) {
      sums_[v] = V::add(V::shift_right(sums_[v], V::fill(shift)), higher.sums_[v]);
    }
  }

  // Digits are interleaved within each 16 bytes of a vector, so those pieces are sorted again here.
  void store(int32_t* to) {
    if constexpr (kProducts != Products::words) {
      V::template zip<16>(sums_[0], sums_[2]), V::template zip<16>(sums_[1], sums_[3]);
    }
    V::template zip<16>(sums_[0], sums_[1]), V::template zip<16>(sums_[2], sums_[3]);
    FXNN_UNROLLED for (int v = 0; v < 4; ++v) V::store(to + v * V::kLanes, sums_[v]);
  }

 private:
  using Vector = typename V::Vector;

  static Vector load(const int32_t* numbers, int vector) { return V::load(numbers + vector * V::kLanes); }

  Vector sums_[4];
};

// A row's last strip may run into the next row, which then overwrites it.
template <class V, Products kProducts, size_t kPasses>
FXNN_INLINE_CALLEES void multiply_depthwise(const Panel panel) {
  using Results = Strip<V, kProducts>;
  constexpr size_t kCount = Results::kCount;
  const size_t all_taps = panel.tap_count + panel.skipped_taps;
  const int32_t* end = panel.taps + panel.tap_count * Results::kPixels;
  for (size_t row = 0; row < panel.row_count; ++row) {
    for (size_t index = 0, channel = 0; index < panel.stride; index += kCount) {
      const char* digits = panel.input + panel.rows[row] + index * Results::kDigitBytes;
      const int32_t *weights = panel.weights + kPasses * all_taps * channel, *starts = panel.starts + kPasses * channel;
      Results results(starts), higher(starts + (kPasses - 1) * kCount);
      for (const int32_t* pixels = panel.taps; pixels != end; pixels += Results::kPixels, weights += kCount) {
        const typename Results::Taps taps(digits, pixels);
        results.add(taps, weights);
        if constexpr (kPasses == 2) higher.add(taps, weights + all_taps * kCount);
      }
      if constexpr (kPasses == 2) results.carry(panel.carry_shift, higher);
      results.store(panel.sums + row * panel.stride + index);
      if ((channel += kCount) == panel.channels) channel = 0;
    }
  }
}

// A window of three lines has a tap for each. Going down, two of them serve again, and need no more interleaving.
// The strips are taken from the last, which may run into the next row.
template <class V>
FXNN_INLINE_CALLEES void multiply_sliding(const Panel panel) {
  using Results = Strip<V, Products::bytes>;
  constexpr size_t kCount = Results::kCount;
  const int32_t pixels[4] = {panel.taps[0], panel.taps[1], panel.taps[2], panel.taps[3]};
  const int32_t line = panel.taps[4] - panel.taps[0];
  for (size_t strip = (panel.stride + kCount - 1) / kCount; strip--;) {
    const size_t channel = strip * kCount % panel.channels;
    const int32_t* weights = panel.weights + 3 * channel;
    for (size_t row = 0; row < panel.row_count;) {
      const char* digits = panel.input + panel.rows[row] + strip * kCount;
      typename Results::Taps top(digits, pixels), middle(digits += line, pixels);
      do {
        const typename Results::Taps bottom(digits += line, pixels);
        Results results(panel.starts + channel);
        results.add(top, weights), results.add(middle, weights + kCount), results.add(bottom, weights + 2 * kCount);
        results.store(panel.sums + row * panel.stride + strip * kCount);
        top = middle, middle = bottom;
      } while (++row < panel.row_count && panel.rows[row] == panel.rows[row - 1] + line);
    }
  }
}

}  // namespace
}  // namespace fxnn
