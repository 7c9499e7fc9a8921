// Steps for int8 models on AVX-512 with VNNI. fxnn/engine/byte_plan.py says when they apply, and derives every field.
#pragma once

#include <array>

#include "core/program.h"

namespace fxnn {

// A rescaling in 32-bit lanes: the high half of (x << left) * multiplier + addend, then a shift with ties away.
struct HighHalfPlan {
  std::vector<int32_t> multipliers, shifts;  // For each channel.
  int left;
  int64_t addend;
  int32_t zero_point, low, high;
};

// Sums of products of bytes, four at a time, which are rescaled while they are in cache.
struct ByteDotPlan {
  std::vector<int32_t> placement;  // These four are as in DotPlan, with several neighbours at each tap.
  size_t run, padded_size;
  std::vector<int32_t> origins, taps;
  int input_offset;             // Added to each input, so that it is an unsigned byte.
  int padding;                  // The byte that stands for zero.
  std::vector<int8_t> weights;  // [panel][tap][column][4], or [8] with 16 columns
  size_t panel_columns;         // 16, 32 or 64
  std::vector<int32_t> bias;
};

// Two tensors are each offset and rescaled, within their limits. Their sum is rescaled too.
struct SumPlan {
  std::array<int32_t, 2> offsets;
  std::array<HighHalfPlan, 2> terms;
  HighHalfPlan result;
};

Step rescaled_sum(Buffer first, Buffer second, Buffer to, SumPlan plan);
Step rescale_high_half(Buffer from, Buffer to, HighHalfPlan plan);
Step byte_dot(Buffer from, Buffer to, ByteDotPlan plan, HighHalfPlan rescaling, size_t tile_samples);

}  // namespace fxnn
