// Requantizing whose every value fits 32 bits. fxnn/engine/scalings.py says when that is, and derives every field.
#pragma once

#include <optional>

#include "core/program.h"
#include "vectors/kernels.h"

namespace fxnn {

// The numbers of Stages. An array has one for each channel, or one for all, or none.
struct Scaling {
  int32_t offset;
  Aligned<int32_t> lefts, multipliers;
  int64_t product_addend;
  Aligned<int32_t> ties, addends, shifts;
};

class Converter {
 public:
  // With no `terms` it has one source, and otherwise two.
  Converter(std::vector<Scaling> terms, Scaling scaling, size_t channels, int32_t zero_point, int32_t low,
            int32_t high);

  // The first value belongs to channel 0.
  void operator()(Path path, Codes first, Codes second, Codes to, size_t count) const;

  // If that is all that it does.
  std::optional<Rectifier> as_rectifier() const;

 private:
  std::vector<Scaling> terms_;
  Scaling scaling_;
  size_t period_;
  int32_t zero_point_, low_, high_;
};

Step convert(std::vector<Buffer> from, Buffer to, Converter converter);

}  // namespace fxnn
