// A 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3): 16 products for four results, where a plain dot makes 36.
// fxnn/engine/winograd.py derives every field, and fxnn/_support/winograd.py says why it is exact.
#pragma once

#include <optional>

#include "kernels/converter.h"
#include "kernels/dot_input.h"

namespace fxnn {

struct WinogradPlan {
  DotInput input;
  Aligned<int32_t> origins;  // Each patch's place in the padded sample, in words.
  size_t line;               // From one line of that sample to the next.
  size_t inputs, channels;   // Of a pixel of the input, and of the result.
  size_t height, width;      // Of the result.
  Aligned<int32_t> packed;   // [place in the patch][panel][tap][vector][lane]
  Aligned<int32_t> starts;   // [place in the patch][panel][vector][lane]
  std::optional<Converter> converter;
};

Step winograd(Buffer from, Buffer to, WinogradPlan plan);

}  // namespace fxnn
