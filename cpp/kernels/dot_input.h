// Brings a dot's input into the form that its kernel reads. fxnn/engine/dot_input.py derives every field.
#pragma once

#include "core/program.h"

namespace fxnn {

// A code plus the offset is cut into digits, a byte or a word each. A plane holds one digit of every code.
struct DotInput {
  Aligned<int32_t> placement;  // The input is copied, `run` elements at a time, to these places in a padded sample.
  size_t run, padded_size;
  size_t digit_bytes;
  int planes;
  int64_t offset;
  int64_t padding;  // The code that stands for zero.

  size_t sample_bytes() const { return padded_size * digit_bytes; }

  // Valid until the step ends. It takes the tile's scratch memory 0.
  const char* digits(Tile& tile, const Buffer& from) const;
};

}  // namespace fxnn
