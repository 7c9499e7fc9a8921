// A dot product of any width, as sums of products of bytes or words. fxnn/engine/dot_plan.py derives every field.
#pragma once

#include <optional>

#include "kernels/converter.h"
#include "kernels/dot_input.h"

namespace fxnn {

// The weights, packed for one kernel. Wide ones are cut into limbs of a few bits each.
// Panel, in vectors/kernels.h, explains the fields that it has too.
struct DotWeights {
  Products products;
  Lanes lanes;
  size_t vectors;
  size_t groups;
  size_t channels;          // The results of a row.
  size_t period;            // A depthwise dot's weights repeat after so many of those.
  Aligned<int32_t> packed;  // [limb][group][panel][pass][tap][vector][lane]
  Aligned<int32_t> starts;  // [group][panel][pass][vector][lane]
  int carry_shift;
  size_t burst;

  size_t passes() const { return carry_shift ? 2 : 1; }
};

// Sums of more than 32 bits are put together from parts, each of one plane, one limb and a chunk of taps.
struct DotParts {
  int limbs, limb_bits;
  size_t chunk_taps;  // So many cannot overflow 32 bits.
  std::vector<int128> bias;
};

struct DotPlan {
  DotInput input;
  // These three are in bytes of the input's digits.
  Aligned<int32_t> origins;  // For each output position, its window's place in the padded sample.
  Aligned<int32_t> taps;     // From the origin.
  size_t group_bytes;        // From one group's inputs to the next one's.
  size_t pool;               // Of so many positions in a row, only the greatest sum is kept.
  DotWeights weights;
  std::optional<DotParts> parts;
  std::optional<Converter> converter;  // Without one, the results are the sums.
};

Step dot(Buffer from, Buffer to, DotPlan plan, size_t tile_samples);

}  // namespace fxnn
