// Output channels lie in the lanes. vpmaddwd multiplies a pair of inputs by each channel's pair of weights.
// It does not saturate: its one overflow, 2 * (-32768)^2, is still right modulo 2^32.
#include <cstring>

#include "dot_kernels.h"

#ifdef FXNN_X86
#include <immintrin.h>

namespace fxnn {
namespace {

FXNN_AVX2 inline __m256i load_vector(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }

FXNN_AVX2 inline void accumulate(__m256i& sum, __m256i inputs, __m256i weights) {
  sum = _mm256_add_epi32(sum, _mm256_madd_epi16(inputs, weights));
#ifdef __GNUC__
  // Pins the sum to its register; otherwise GCC computes all products first and spills.
  asm("" : "+x"(sum));
#endif
}

FXNN_AVX2 inline void store_columns(int32_t* to, __m256i sums, ptrdiff_t count) {
  if (count >= 8) return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), sums);
  alignas(32) int32_t lanes[8];
  _mm256_store_si256(reinterpret_cast<__m256i*>(lanes), sums);
  for (ptrdiff_t i = 0; i < count; ++i) to[i] = lanes[i];
}

// Takes kRows rows at a time from `row` on, and returns the first row left over.
template <int kRows, int kVectors>
FXNN_AVX2 size_t multiply_rows(const Panel panel, size_t row) {
  for (; row + kRows <= panel.row_count; row += kRows) {
    const int16_t* origins[kRows];
    __m256i sums[kRows][kVectors];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      origins[r] = panel.input + panel.rows[row + r];
      for (int v = 0; v < kVectors; ++v) sums[r][v] = load_vector(panel.start + 8 * v);
    }
    const int16_t* weights = panel.weights;
    const int32_t *tap = panel.taps, *end = tap + panel.pairs;
    do {
      __m256i columns[kVectors];
      for (int v = 0; v < kVectors; ++v) columns[v] = load_vector(weights + 16 * v);
      const ptrdiff_t offset = *tap;
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        int32_t pair;
        std::memcpy(&pair, origins[r] + offset, sizeof pair);
        for (int v = 0; v < kVectors; ++v) accumulate(sums[r][v], _mm256_set1_epi32(pair), columns[v]);
      }
      weights += 16 * kVectors;
    } while (++tap != end);
    const ptrdiff_t used = panel.used_columns;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      int32_t* to = panel.sums + (row + r) * panel.sums_stride;
      store_columns(to, sums[r][0], used);
      if (kVectors == 2 && used > 8) store_columns(to + 8, sums[r][kVectors - 1], used - 8);
    }
  }
  return row;
}

// Interleaving two taps puts channels 0-3 and 8-11 in one vector, and 4-7 and 12-15 in the other.
// The same exchange of halves goes from channel order to that one, and back.
FXNN_AVX2 inline void exchange_halves(__m256i& low, __m256i& high) {
  const __m256i first = _mm256_permute2x128_si256(low, high, 0x20);
  high = _mm256_permute2x128_si256(low, high, 0x31);
  low = first;
}

template <int kRows>
FXNN_AVX2 size_t multiply_depthwise_rows(const Panel panel, size_t row) {
  __m256i start_low = load_vector(panel.start), start_high = load_vector(panel.start + 8);
  exchange_halves(start_low, start_high);
  for (; row + kRows <= panel.row_count; row += kRows) {
    const int16_t* origins[kRows];
    __m256i low[kRows], high[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      origins[r] = panel.input + panel.rows[row + r];
      low[r] = start_low, high[r] = start_high;
    }
    size_t pair = 0;
    do {
      __m256i weights_low = load_vector(panel.weights + 32 * pair);
      __m256i weights_high = load_vector(panel.weights + 32 * pair + 16);
      exchange_halves(weights_low, weights_high);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const __m256i first = load_vector(origins[r] + panel.taps[2 * pair]);
        const __m256i second = load_vector(origins[r] + panel.taps[2 * pair + 1]);
        accumulate(low[r], _mm256_unpacklo_epi16(first, second), weights_low);
        accumulate(high[r], _mm256_unpackhi_epi16(first, second), weights_high);
      }
    } while (++pair != panel.pairs);
    const ptrdiff_t used = panel.used_columns;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      int32_t* to = panel.sums + (row + r) * panel.sums_stride;
      exchange_halves(low[r], high[r]);
      store_columns(to, low[r], used);
      if (used > 8) store_columns(to + 8, high[r], used - 8);
    }
  }
  return row;
}

}  // namespace

// The row counts fill the sixteen vector registers.
void multiply_panel_avx2(const Panel& panel) {
  if (panel.depthwise) {
    multiply_depthwise_rows<1>(panel, multiply_depthwise_rows<4>(panel, 0));
  } else if (panel.columns == 16) {
    multiply_rows<1, 2>(panel, multiply_rows<6, 2>(panel, 0));
  } else {
    multiply_rows<1, 1>(panel, multiply_rows<8, 1>(panel, 0));
  }
}

}  // namespace fxnn
#else
void fxnn::multiply_panel_avx2(const Panel& panel) { multiply_panel_portable(panel); }
#endif
