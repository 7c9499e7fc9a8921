// The two kinds of products that take most of the time of quantizing a large model. Both use the dot's kernel.
#pragma once

#include <span>

#include "core/integers.h"

namespace fxnn {

// So many products of two bytes cannot overflow 32 bits.
constexpr size_t kMostGramRows = 1 << 15;

// A matrix, row after row.
struct ByteColumns {
  const uint8_t* first;
  size_t count, rows;
};

// The sums of products of each two columns, once their means are taken off, times `scale`.
void centred_gram(Path path, size_t threads, ByteColumns columns, double scale, float* gram);

// The bits of floats, filled up to whole panels of the path's greatest width.
struct FloatWeights {
  Aligned<int32_t> packed;  // [panel][tap][column]
  Aligned<int32_t> bias;
};

// A float convolution, which reads each window where it lies and so needs no copy of the patches.
struct FloatConvolution {
  const FloatWeights& weights;
  std::span<const int32_t> origins, taps;  // In bytes, as in DotPlan.
  size_t channels;
};

void convolve(Path path, size_t threads, const FloatConvolution& convolution, const float* padded, float* sums);

// A padded batch of images, in which a 3 x 3 window has an even number of positions along both axes.
struct FloatImages {
  const float* first;
  size_t count, height, width, channels;
};

// The same by Winograd's method, with weights as in WinogradPlan.
void convolve_by_winograd(Path path, size_t threads, const FloatWeights& weights, FloatImages images, size_t channels,
                          float* sums);

}  // namespace fxnn
