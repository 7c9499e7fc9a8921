#include "core/shift_add.h"

#include <bit>
#include <cmath>

namespace fxnn {
namespace {

struct Functions {
  int frac_bits;
  int64_t one = int64_t{1} << frac_bits;

  int64_t exp(int64_t x) const {
    const int64_t whole = x >> frac_bits, mantissa = one + (x & (one - 1));
    return whole >= 0 ? mantissa << whole : mantissa >> std::min<int64_t>(-whole, 63);
  }

  int64_t log(int64_t x) const {
    if (x < one) return 0;
    const int whole = 63 - std::countl_zero(static_cast<uint64_t>(x)) - frac_bits;
    return (whole - 1) * one + (x >> whole);
  }

  // LOG(2^grid * |x|), for a grid of at least frac_bits.
  int64_t log_on_grid(int64_t x, int grid) const { return log(std::abs(x) << grid); }

  int64_t product(int64_t x, int64_t y) const {
    const int grid = frac_bits + 1;
    const int64_t magnitude = exp(log_on_grid(x, grid) + log_on_grid(y, grid) - 2 * grid * one);
    return (x < 0) != (y < 0) ? -magnitude : magnitude;
  }

  int64_t sqrt(int64_t x) const {
    const int grid = (frac_bits + 2) / 2 * 2;
    return x == 0 ? 0 : exp(log_on_grid(x, grid) / 2 - grid / 2 * one);
  }

  int64_t g(int64_t x) const {
    const int64_t magnitude = std::abs(x);
    return (2 * one - (magnitude & (one - 1))) >> std::min<int64_t>((magnitude >> frac_bits) + 1, 63);
  }

  int64_t s(int64_t x) const {
    const int64_t magnitude = std::min(one - g(x), one - 1);
    return x < 0 ? -magnitude : magnitude;
  }
};

}  // namespace

void shift_add(Path path, ShiftAdd function, const int64_t* x, const int64_t* y, size_t count, int frac_bits,
               int64_t* results) {
  const Functions f{frac_bits};
  const auto each = [&](auto apply) {
    run_on(path, [=] {
      for (size_t i = 0; i < count; ++i) results[i] = apply(x[i], y[i]);
    });
  };
  switch (function) {
    case ShiftAdd::exp:
      return each([f](int64_t a, int64_t) { return f.exp(a); });
    case ShiftAdd::log:
      return each([f](int64_t a, int64_t) { return f.log(a); });
    case ShiftAdd::product:
      return each([f](int64_t a, int64_t b) { return f.product(a, b); });
    case ShiftAdd::square:
      return each([f](int64_t a, int64_t) { return f.product(a, a); });
    case ShiftAdd::sqrt:
      return each([f](int64_t a, int64_t) { return f.sqrt(a); });
    case ShiftAdd::s:
      return each([f](int64_t a, int64_t) { return f.s(a); });
    case ShiftAdd::g:
      return each([f](int64_t a, int64_t) { return f.g(a); });
  }
}

void encode_logarithms(const double* magnitudes, size_t count, int frac_bits, int64_t* codes) {
  for (size_t i = 0; i < count; ++i) {
    int exponent;
    const double fraction = 2 * std::frexp(std::max(magnitudes[i], 1.0), &exponent) - 1;
    codes[i] = std::llrint(std::ldexp(exponent - 1 + fraction, frac_bits));
  }
}

}  // namespace fxnn
