// The inner loop of every dot product. Each path's file includes this within its own instruction set.
// The unnamed namespace keeps the linker from merging the paths' copies.
#pragma once

#include "vectors/depthwise.h"

namespace fxnn {
namespace {

// What one vector of weights takes of the packed array.
template <class V, Products kProducts>
constexpr size_t kPacked = kProducts == Products::widened ? V::kLanes / 2 : V::kLanes;

// A few rows by a few vectors of sums, which fill the registers.
template <class V, Products kProducts, Lanes kLanes, int kRows, int kVectors, bool kPrefetches = false>
class Block {
 public:
  static void compute(const Panel& panel, size_t row, Upcoming& upcoming) {
    const char* origins[kRows];
    FXNN_UNROLLED for (int r = 0; r < kRows; ++r) origins[r] = panel.input + panel.rows[row + r];
    const int32_t *weights = panel.weights, *end = panel.taps + panel.tap_count;
    Sums sums;
    FXNN_UNROLLED for (int i = 0; i < kSums; ++i) sums[i] = V::load(panel.starts + i % kVectors * V::kLanes);

    if constexpr (kProducts == Products::bursts) {
      for (const int32_t* tap = panel.taps; tap != end;) {
        const int32_t* stop = tap + std::min<size_t>(panel.burst, end - tap);
        Sums shorts;
        FXNN_UNROLLED for (int i = 0; i < kSums; ++i) shorts[i] = V::fill(0);
        add_taps(shorts, origins, tap, stop, weights, upcoming);
        FXNN_UNROLLED for (int i = 0; i < kSums; ++i) sums[i] = V::add(sums[i], V::add_shorts(shorts[i]));
        tap = stop;
      }
    } else {
      const int32_t* tap = panel.taps;
      if constexpr (kRows == 1 && kProducts != Products::floats) add_taps_in_turns(sums, origins[0], tap, end, weights);
      if (kRows > 1 || tap != end) add_taps(sums, origins, tap, end, weights, upcoming);
    }
    if (kProducts == Products::words && kLanes == Lanes::channels && panel.carry_shift) {
      FXNN_UNROLLED for (int i = 0; i < kSums; ++i) {
        const Vector start = V::load(panel.starts + (kVectors + i % kVectors) * V::kLanes);
        sums[i] = V::add(V::shift_right(sums[i], V::fill(panel.carry_shift)), start);
      }
      add_taps(sums, origins, panel.taps, end, weights, upcoming);
    }
    if constexpr (kVectors == 4) {
      if (panel.codes) return rectify(panel, row, sums);
    }
    store(panel, row, sums);
  }

 private:
  static constexpr int kSums = kRows * kVectors;
  using Vector = typename V::Vector;
  using Sums = Vector[kSums];

  static Vector operand(Vector values) { return kProducts == Products::words ? V::as_words(values) : values; }

  static Vector column(const int32_t* weights, int index) {
    if constexpr (kProducts == Products::widened) {
      return V::load_as_words(weights + index * kPacked<V, kProducts>);
    } else {
      return operand(V::load(weights + index * V::kLanes));
    }
  }

  static Vector repeated(const char* tap) {
    return operand(kLanes == Lanes::halves ? V::repeat_eight(tap) : V::repeat_four(tap));
  }

  static Vector add_products(Vector sum, Vector inputs, Vector weights) {
    if constexpr (kProducts == Products::words || kProducts == Products::widened)
      return V::add_words(sum, inputs, weights);
    if constexpr (kProducts == Products::bytes) return V::add_bytes(sum, inputs, weights);
    if constexpr (kProducts == Products::bursts) return V::add_bytes_as_shorts(sum, inputs, weights);
    if constexpr (kProducts == Products::floats) return V::add_floats(sum, inputs, weights);
  }

  static void add_taps(Sums& sums, const char* (&origins)[kRows], const int32_t* tap, const int32_t* end,
                       const int32_t*& weights, Upcoming& upcoming) {
    do {
      if constexpr (kPrefetches) prefetch(upcoming.address += upcoming.step);
      Vector columns[kVectors];
      FXNN_UNROLLED for (int v = 0; v < kVectors; ++v) columns[v] = column(weights, v);
      const ptrdiff_t offset = *tap;
      FXNN_UNROLLED for (int r = 0; r < kRows; ++r) {
        const Vector inputs = repeated(origins[r] + offset);
        FXNN_UNROLLED for (int v = 0; v < kVectors; ++v) {
          sums[r * kVectors + v] = add_products(sums[r * kVectors + v], inputs, columns[v]);
        }
      }
      weights += kVectors * kPacked<V, kProducts>;
    } while (++tap != end);
    FXNN_UNROLLED for (int i = 0; i < kSums; ++i) sums[i] = V::pinned(sums[i]);
  }

  // One row has too few sums to keep the multipliers busy, since each waits for its last product. So copies take turns.
  static void add_taps_in_turns(Sums& sums, const char* origin, const int32_t*& tap, const int32_t* end,
                                const int32_t*& weights) {
    constexpr int kTurns = 8 / kVectors;
    Vector copies[kTurns * kVectors];
    FXNN_UNROLLED for (int i = 0; i < kTurns * kVectors; ++i) copies[i] = V::fill(0);
    for (; end - tap >= kTurns; tap += kTurns, weights += kTurns * kVectors * kPacked<V, kProducts>) {
      FXNN_UNROLLED for (int i = 0; i < kTurns * kVectors; ++i) {
        copies[i] = add_products(copies[i], repeated(origin + tap[i / kVectors]), column(weights, i));
      }
    }
    FXNN_UNROLLED for (int i = 0; i < kTurns * kVectors; ++i) sums[i % kVectors] =
        V::add(sums[i % kVectors], copies[i]);
  }

  static void rectify(const Panel& panel, size_t row, Sums& sums) {
    FXNN_UNROLLED for (int i = 0; i < kSums; ++i) {
      sums[i] = V::pinned(V::shift_right(sums[i], V::load(panel.rectifier.shifts + i % 4 * V::kLanes)));
    }
    if (panel.rectifier.high < 255) {
      FXNN_UNROLLED for (int i = 0; i < kSums; ++i) sums[i] = V::pinned(V::min(sums[i], V::fill(panel.rectifier.high)));
    }
    FXNN_UNROLLED for (int r = 0; r < kRows; ++r) {
      V::narrow(panel.codes + (row + r) * panel.stride,
                {sums[4 * r], sums[4 * r + 1], sums[4 * r + 2], sums[4 * r + 3]});
    }
  }

  static void store(const Panel& panel, size_t row, Sums& sums) {
    constexpr int kStored = kLanes == Lanes::channels ? kVectors : 1;
    const size_t stride = panel.stride, channels = panel.channels;
    int32_t* first = panel.sums + row * stride;
    FXNN_UNROLLED for (int v = 0; v < kStored; ++v) {
      if (v * V::kLanes >= channels) return;
      Vector results[kRows];
      int32_t* to = first + v * V::kLanes;
      FXNN_UNROLLED for (int r = 0; r < kRows; ++r) {
        results[r] = sums[r * kVectors + v];
        if constexpr (kLanes == Lanes::halves) results[r] = V::add_neighbours(sums[2 * r], sums[2 * r + 1]);
        if constexpr (kLanes == Lanes::pooled) results[r] = V::max(sums[2 * r], sums[2 * r + 1]);
      }
      if (panel.keeps_greater) {
        FXNN_UNROLLED for (int r = 0; r < kRows; ++r) results[r] = V::max(results[r], V::load(to + r * stride));
      }
      if ((v + 1) * V::kLanes <= channels) {
        FXNN_UNROLLED for (int r = 0; r < kRows; ++r) V::store(to + r * stride, results[r]);
      } else {
        FXNN_UNROLLED for (int r = 0; r < kRows; ++r)
            V::store_first(to + r * stride, results[r], channels - v * V::kLanes);
      }
    }
  }
};

// The panel is a copy, so that the compiler knows that no store changes it.
template <class V, Products kProducts, Lanes kLanes, int kVectors, bool kPrefetches = false>
FXNN_INLINE_CALLEES void multiply_rows(const Panel& first) {
  constexpr int kRows = kVectors == V::kMostVectors ? kWideRows : 8;
  constexpr size_t kWeights = kVectors * V::kLanes, kColumns = kLanes == Lanes::channels ? kWeights : V::kLanes;
  Panel panel = first;
  Upcoming upcoming = kPrefetches ? *panel.upcoming : Upcoming{};
  while (true) {
    size_t row = 0;
    for (; row + kRows <= panel.row_count; row += kRows) {
      Block<V, kProducts, kLanes, kRows, kVectors, kPrefetches>::compute(panel, row, upcoming);
    }
    for (; row + 3 <= panel.row_count; row += 3)
      Block<V, kProducts, kLanes, 3, kVectors>::compute(panel, row, upcoming);
    for (; row < panel.row_count; ++row) Block<V, kProducts, kLanes, 1, kVectors>::compute(panel, row, upcoming);
    if (panel.channels <= kColumns) break;

    const size_t passes = panel.carry_shift ? 2 : 1;
    panel.weights += passes * (panel.tap_count + panel.skipped_taps) * kVectors * kPacked<V, kProducts>;
    panel.starts += passes * kWeights;
    panel.channels -= kColumns;
    if (panel.codes) {
      panel.codes += kColumns, panel.rectifier.shifts += kColumns;
    } else {
      panel.sums += kColumns;
    }
  }
  if constexpr (kPrefetches) *panel.upcoming = upcoming;
}

template <class V, Products kProducts>
void multiply_as(const Panel& panel) {
  constexpr Products kOneByOne = kProducts == Products::bursts ? Products::bytes : kProducts;
  if (panel.lanes == Lanes::depthwise) {
    if (panel.carry_shift) return multiply_depthwise<V, Products::words, 2>(panel);
    return multiply_depthwise<V, kOneByOne, 1>(panel);
  }
  if constexpr (kProducts != Products::words) {
    if (panel.lanes == Lanes::sliding) return multiply_sliding<V>(panel);
  }
  if (panel.lanes == Lanes::halves) return multiply_rows<V, kProducts, Lanes::halves, 2>(panel);
  if (panel.lanes == Lanes::pooled) return multiply_rows<V, kProducts, Lanes::pooled, 2>(panel);
  if (panel.vectors == 1) return multiply_rows<V, kProducts, Lanes::channels, 1>(panel);
  if (panel.vectors == V::kMostVectors && panel.upcoming) {
    return multiply_rows<V, kProducts, Lanes::channels, V::kMostVectors, true>(panel);
  }
  if (panel.vectors == 2) return multiply_rows<V, kProducts, Lanes::channels, 2>(panel);
  multiply_rows<V, kProducts, Lanes::channels, V::kMostVectors>(panel);
}

template <class V>
void multiply_panel(const Panel& panel) {
  if (panel.products == Products::floats) {
    if (panel.upcoming) return multiply_rows<V, Products::floats, Lanes::channels, V::kMostVectors, true>(panel);
    return multiply_rows<V, Products::floats, Lanes::channels, V::kMostVectors>(panel);
  }
  if constexpr (WidensWeights<V>) {
    if (panel.products == Products::widened) {
      return multiply_rows<V, Products::widened, Lanes::channels, V::kMostVectors>(panel);
    }
  }
  if constexpr (V::kBytes == Bytes::unsigned_pairs) {
    if (panel.products == Products::bursts) return multiply_as<V, Products::bursts>(panel);
  }
  if constexpr (V::kBytes != Bytes::none) {
    if (panel.products == Products::bytes) return multiply_as<V, Products::bytes>(panel);
  }
  multiply_as<V, Products::words>(panel);
}

}  // namespace
}  // namespace fxnn
