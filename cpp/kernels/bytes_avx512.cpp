#include <cstring>
#include <memory>
#include <stdexcept>

#include "kernels/bytes.h"

#ifdef FXNN_AVX512
#ifndef __clang__  // GCC 12 takes its own headers' undefined vectors for mistakes.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

namespace fxnn {
namespace {

constexpr size_t kLanes = 16;

inline __mmask16 first_lanes(size_t count) { return count >= kLanes ? 0xFFFF : (1u << count) - 1; }

// Rescales sixteen channels.
class Rescaler {
 public:
  FXNN_AVX512 Rescaler(const HighHalfPlan& plan, size_t channel)
      : even_(_mm512_loadu_si512(plan.multipliers.data() + channel)),
        odd_(_mm512_srli_epi64(even_, 32)),
        shifts_(_mm512_loadu_si512(plan.shifts.data() + channel)),
        halves_(_mm512_srli_epi32(_mm512_sllv_epi32(_mm512_set1_epi32(1), shifts_), 1)),
        left_(_mm512_set1_epi32(plan.left)),
        addend_(_mm512_set1_epi64(plan.addend)),
        zero_point_(_mm512_set1_epi32(plan.zero_point)),
        low_(_mm512_set1_epi32(plan.low)),
        high_(_mm512_set1_epi32(plan.high)),
        // Below a ReLU's limit, it makes no difference which way a tie goes.
        has_ties_(plan.low < plan.zero_point ? _mm512_test_epi32_mask(shifts_, shifts_) : 0) {}

  FXNN_AVX512 __m512i operator()(__m512i x) const {
    return _mm512_min_epi32(_mm512_max_epi32(_mm512_add_epi32(rounded(x), zero_point_), low_), high_);
  }

  FXNN_AVX512 __m512i rounded(__m512i x) const {
    const __m512i high_halves = _mm512_setr_epi32(1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15, 31);
    x = _mm512_sllv_epi32(x, left_);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32(x, even_), addend_);
    const __m512i odd = _mm512_add_epi64(_mm512_mul_epi32(_mm512_shuffle_epi32(x, _MM_PERM_DDBB), odd_), addend_);
    x = _mm512_permutex2var_epi32(even, high_halves, odd);
    if (has_ties_) x = _mm512_mask_add_epi32(x, has_ties_, x, _mm512_srai_epi32(x, 31));
    return _mm512_srav_epi32(_mm512_add_epi32(x, halves_), shifts_);
  }

 private:
  __m512i even_, odd_, shifts_, halves_, left_, addend_, zero_point_, low_, high_;
  __mmask16 has_ties_;
};

FXNN_AVX512 inline __m512i load_lanes(const int32_t* x, __mmask16 used) { return _mm512_maskz_loadu_epi32(used, x); }
FXNN_AVX512 inline __m512i load_lanes(const int16_t* x, __mmask16 used) {
  return _mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(used, x));
}
FXNN_AVX512 inline void store_lanes(int32_t* to, __mmask16 used, __m512i x) { _mm512_mask_storeu_epi32(to, used, x); }
FXNN_AVX512 inline void store_lanes(int16_t* to, __mmask16 used, __m512i x) {
  _mm256_mask_storeu_epi16(to, used, _mm512_cvtepi32_epi16(x));
}

FXNN_AVX512 inline __m512i add_neighbours(__m512i first, __m512i second) {
  const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
  return _mm512_add_epi32(_mm512_permutex2var_epi32(first, even, second),
                          _mm512_permutex2var_epi32(first, odd, second));
}

// The channels repeat after `period` values.
template <class In, class Out>
FXNN_AVX512 FXNN_INLINE_CALLEES void rescale_all(const HighHalfPlan& plan, size_t period, const In* x, Out* out,
                                                 size_t count) {
  for (size_t channel = 0; channel < period; channel += kLanes) {
    const Rescaler rescaled(plan, channel);
    for (size_t i = channel; i < count; i += period) {
      const __mmask16 used = first_lanes(std::min(period - channel, count - i));
      store_lanes(out + i, used, rescaled(load_lanes(x + i, used)));
    }
  }
}

FXNN_AVX512 FXNN_INLINE_CALLEES void add_all(const SumPlan& plan, const int16_t* a, const int16_t* b, int16_t* out,
                                             size_t count) {
  const Rescaler first(plan.terms[0], 0), second(plan.terms[1], 0), rescaled(plan.result, 0);
  const __m512i first_offset = _mm512_set1_epi32(plan.offsets[0]), second_offset = _mm512_set1_epi32(plan.offsets[1]);
  for (size_t i = 0; i < count; i += kLanes) {
    const __mmask16 used = first_lanes(count - i);
    const __m512i x = first.rounded(_mm512_add_epi32(load_lanes(a + i, used), first_offset));
    const __m512i y = second.rounded(_mm512_add_epi32(load_lanes(b + i, used), second_offset));
    store_lanes(out + i, used, rescaled(_mm512_add_epi32(x, y)));
  }
}

void add_spare_lanes(HighHalfPlan& plan) {
  plan.multipliers.resize(plan.multipliers.size() + 4 * kLanes);
  plan.shifts.resize(plan.multipliers.size());
}

class ByteDot {
 public:
  ByteDot(Buffer from, Buffer to, ByteDotPlan plan, HighHalfPlan rescaling, size_t tile_samples)
      : from_(from), to_(to), plan_(std::move(plan)), rescaling_(std::move(rescaling)), channels_(plan_.bias.size()) {
    for (size_t sample = 0; sample < tile_samples; ++sample) {
      for (int32_t origin : plan_.origins) rows_.push_back(static_cast<int32_t>(sample * plan_.padded_size) + origin);
    }
    weights_.resize(plan_.weights.size() / sizeof(Line));
    std::memcpy(weights_.data(), plan_.weights.data(), plan_.weights.size());
    plan_.weights = {};
    add_spare_lanes(rescaling_);
    plan_.bias.resize(rescaling_.multipliers.size());
  }

  void run(Tile& tile) const {
    uint8_t* bytes = tile.scratch<uint8_t>(0, tile.samples * plan_.padded_size);
    pad(tile[from_].as<int16_t>(), tile.samples, bytes);
    int32_t* sums = tile.scratch<int32_t>(1, kRowBlock * plan_.panel_columns);
    for_each_block(tile.samples * plan_.origins.size(), kRowBlock, [&](size_t first, size_t count) {
      for (size_t channel = 0; channel < channels_; channel += plan_.panel_columns) {
        const Work work{bytes, rows_.data() + first, count, channel, sums};
        if (plan_.panel_columns == 16) {
          multiply<1, 2, true>(work, multiply<8, 2, true>(work, 0));
        } else if (plan_.panel_columns == 32) {
          multiply<1, 2>(work, multiply<8, 2>(work, 0));
        } else {
          multiply<1, 4>(work, multiply<6, 4>(work, 0));
        }
        rescale(work, tile[to_].as<int16_t>() + first * channels_);
      }
    });
  }

 private:
  static constexpr size_t kRowBlock = 48;  // Their sums stay in the L1 cache.

  struct alignas(64) Line {
    int8_t bytes[64];
  };

  // Some rows, times one panel of output channels.
  struct Work {
    const uint8_t* bytes;
    const int32_t* rows;
    size_t row_count, channel;
    int32_t* sums;
  };

  FXNN_AVX512 FXNN_INLINE_CALLEES void rescale(const Work work, int16_t* results) const {
    const size_t stride = channels_, columns = plan_.panel_columns;
    for (size_t column = 0; column < columns && work.channel + column < stride; column += kLanes) {
      const Rescaler rescaled(rescaling_, work.channel + column);
      const __mmask16 used = first_lanes(stride - work.channel - column);
      for (size_t row = 0; row < work.row_count; ++row) {
        const __m512i sums = _mm512_load_si512(work.sums + row * columns + column);
        store_lanes(results + row * stride + work.channel + column, used, rescaled(sums));
      }
    }
  }

  FXNN_AVX512 void pad(const int16_t* codes, size_t samples, uint8_t* bytes) const {
    if (plan_.padded_size != from_.size) std::memset(bytes, plan_.padding, samples * plan_.padded_size);
    const __m512i offset = _mm512_set1_epi16(static_cast<int16_t>(plan_.input_offset));
    const size_t run = plan_.run;
    for (size_t sample = 0; sample < samples; ++sample, bytes += plan_.padded_size) {
      for (int32_t place : plan_.placement) {
        for (size_t i = 0; i < run; i += 32) {
          const __mmask32 used = run - i >= 32 ? ~0u : (1u << (run - i)) - 1;
          const __m512i moved = _mm512_add_epi16(_mm512_maskz_loadu_epi16(used, codes + i), offset);
          _mm256_mask_storeu_epi8(bytes + place + i, used, _mm512_cvtepi16_epi8(moved));
        }
        codes += run;
      }
    }
  }

  // Takes kRows rows at a time from `row` on, and returns the first row left over.
  // With kEights a tap has eight inputs, and each channel two lanes, so that a narrow layer needs fewer loads.
  template <int kRows, int kVectors, bool kEights = false>
  FXNN_AVX512 FXNN_INLINE_CALLEES size_t multiply(const Work work, size_t row) const {
    for (; row + kRows <= work.row_count; row += kRows) {
      const uint8_t* origins[kRows];
      __m512i sums[kRows][kVectors];
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        origins[r] = work.bytes + work.rows[row + r];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = kEights ? _mm512_maskz_expandloadu_epi32(0x5555, &plan_.bias[8 * v])
                               : _mm512_loadu_si512(&plan_.bias[work.channel + kLanes * v]);
        }
      }
      const Line* weights = weights_.data() + work.channel / kLanes * plan_.taps.size();
      const int32_t *tap = plan_.taps.data(), *end = tap + plan_.taps.size();
      do {
        __m512i columns[kVectors];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) columns[v] = _mm512_load_si512(weights + v);
        const ptrdiff_t offset = *tap;
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          std::conditional_t<kEights, int64_t, int32_t> some;
          std::memcpy(&some, origins[r] + offset, sizeof some);
          const __m512i inputs = kEights ? _mm512_set1_epi64(some) : _mm512_set1_epi32(static_cast<int32_t>(some));
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) {
            // With the intrinsic, GCC keeps a second copy of each sum.
            asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums[r][v]) : "v"(inputs), "v"(columns[v]));
          }
        }
        weights += kVectors;
      } while (++tap != end);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          asm volatile("" : "+v"(sums[r][v]));
          if (!kEights) _mm512_store_si512(work.sums + ((row + r) * kVectors + v) * kLanes, sums[r][v]);
        }
        if (kEights) _mm512_store_si512(work.sums + (row + r) * kLanes, add_neighbours(sums[r][0], sums[r][1]));
      }
    }
    return row;
  }

  Buffer from_, to_;
  ByteDotPlan plan_;
  HighHalfPlan rescaling_;
  size_t channels_;
  std::vector<int32_t> rows_;
  std::vector<Line> weights_;
};

}  // namespace

Step rescale_high_half(Buffer from, Buffer to, HighHalfPlan plan) {
  const size_t period = plan.multipliers.size(), block = std::max<size_t>(4 * kBlock / period, 1) * period;
  add_spare_lanes(plan);
  const auto make = [&]<class In, class Out>(In, Out) -> Step {
    return {[=](Tile& tile) {
      for_each_block(tile.count(to), block, [&](size_t start, size_t length) {
        rescale_all(plan, period, tile[from].as<In>() + start, tile[to].as<Out>() + start, length);
      });
    }};
  };
  const auto from_type = [&](auto in) { return to.type == Type::i16 ? make(in, int16_t{}) : make(in, int32_t{}); };
  return from.type == Type::i16 ? from_type(int16_t{}) : from_type(int32_t{});
}

Step rescaled_sum(Buffer first, Buffer second, Buffer to, SumPlan plan) {
  return {[=](Tile& tile) {
    add_all(plan, tile[first].as<int16_t>(), tile[second].as<int16_t>(), tile[to].as<int16_t>(), tile.count(to));
  }};
}

Step byte_dot(Buffer from, Buffer to, ByteDotPlan plan, HighHalfPlan rescaling, size_t tile_samples) {
  const auto shared = std::make_shared<const ByteDot>(from, to, std::move(plan), std::move(rescaling), tile_samples);
  return {[shared](Tile& tile) { shared->run(tile); }};
}

}  // namespace fxnn
#else
fxnn::Step fxnn::rescale_high_half(Buffer, Buffer, HighHalfPlan) { throw std::logic_error("built without AVX-512"); }
fxnn::Step fxnn::rescaled_sum(Buffer, Buffer, Buffer, SumPlan) { throw std::logic_error("built without AVX-512"); }
fxnn::Step fxnn::byte_dot(Buffer, Buffer, ByteDotPlan, HighHalfPlan, size_t) {
  throw std::logic_error("built without AVX-512");
}
#endif
