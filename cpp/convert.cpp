#include "convert.h"

#include <cmath>
#include <stdexcept>

namespace fxnn {
namespace {

// Works for any double and format, one value at a time.
int128 encode_exactly(double value, const Format& format, const OverflowRule<int128>& overflow) {
  if (std::isnan(value)) throw std::domain_error("NaN has no fixed-point code");
  if (std::isinf(value)) {
    if (format.overflow == Overflow::wrap) throw std::domain_error("infinity cannot wrap");
    return overflow(value > 0 ? format.max_code() + 1 : format.min_code() - 1);
  }
  int exponent;
  const int128 mantissa = static_cast<int64_t>(std::frexp(value, &exponent) * 0x1p53);
  const int shift = 53 - exponent - format.frac_bits;
  if (shift <= 0) return overflow(shift_left_bounded(mantissa, std::min(-shift, 65)));
  const int right = std::min(shift, 55);
  const Addend<int128> addend(format.rounding, right);
  return overflow(shift_and_round<int128>(mantissa, right, addend.always, addend.if_negative, addend.if_odd));
}

// Subtracting the part toward zero is exact, whereas x + 0.5 and x - floor(x) are not.
template <Rounding kRounding, class Real>
int32_t round_to_integer(Real x) {
  const int32_t whole = static_cast<int32_t>(x);
  const Real rest = x - static_cast<Real>(whole), half = 0.5;
  switch (kRounding) {
    case Rounding::floor:
      return whole - (rest < 0);
    case Rounding::ceil:
      return whole + (rest > 0);
    case Rounding::to_zero:
      return whole;
    case Rounding::half_up:
      return whole + (rest >= half) - (rest < -half);
    case Rounding::half_down:
      return whole + (rest > half) - (rest <= -half);
    case Rounding::half_away:
      return whole + (rest >= half) - (rest <= -half);
    case Rounding::half_to_zero:
      return whole + (rest > half) - (rest < -half);
    case Rounding::half_even:
      break;
  }
  const int32_t odd = whole & 1;
  return whole + ((rest > half) | ((rest == half) & odd)) - ((rest < -half) | ((rest == -half) & odd));
}

// Clamps, then rounds. Returns false if a value needs encode_exactly: it is NaN, or out of range in a
// format that does not saturate.
template <Rounding kRounding, class Real, class Value>
bool encode_block(Path path, const Value* values, size_t count, const Format& format, int32_t* codes) {
  int32_t unusual = 0;
  run_on(path, [&] {
    const Real scale = std::ldexp(Real{1}, format.frac_bits);
    const Real low = static_cast<Real>(static_cast<int64_t>(format.min_code()));
    const Real high = static_cast<Real>(static_cast<int64_t>(format.max_code()));
    const int32_t must_fit = !format.saturates();
    int32_t found = 0;
    for (size_t i = 0; i < count; ++i) {
      const Real scaled = static_cast<Real>(values[i]) * scale;
      Real clamped = scaled > low ? scaled : low;
      clamped = clamped < high ? clamped : high;
      found |= (scaled != scaled) | (must_fit & (clamped != scaled));
      codes[i] = round_to_integer<kRounding>(clamped);
    }
    unusual = found;
  });
  return !unusual;
}

template <class Value>
using BlockEncoder = bool (*)(Path, const Value*, size_t, const Format&, int32_t*);

template <class Real, class Value>
BlockEncoder<Value> encoder_for(Rounding rounding) {
  constexpr BlockEncoder<Value> encoders[] = {
      encode_block<Rounding::floor, Real, Value>,     encode_block<Rounding::ceil, Real, Value>,
      encode_block<Rounding::to_zero, Real, Value>,   encode_block<Rounding::half_up, Real, Value>,
      encode_block<Rounding::half_down, Real, Value>, encode_block<Rounding::half_even, Real, Value>,
      encode_block<Rounding::half_away, Real, Value>, encode_block<Rounding::half_to_zero, Real, Value>};
  return encoders[static_cast<int>(rounding)];
}

// The vector loop needs limits that Real holds exactly, and a scaling that cannot underflow.
template <class Value>
BlockEncoder<Value> choose_encoder(const Format& format) {
  constexpr bool is_float = std::is_same_v<Value, float>;
  const int magnitude_bits = format.width - format.is_signed;
  if constexpr (is_float) {
    if (magnitude_bits <= 24 && format.frac_bits >= 0 && format.frac_bits <= 127) {
      return encoder_for<float, float>(format.rounding);
    }
  }
  if (magnitude_bits > 31 || (format.frac_bits < 0 && !is_float)) return nullptr;
  return encoder_for<double, Value>(format.rounding);
}

template <class Value>
void encode_values(Path path, const Value* values, size_t count, const Format& format, Codes codes) {
  const BlockEncoder<Value> encoder = choose_encoder<Value>(format);
  const OverflowRule<int128> overflow(format);
  int32_t narrow[kBlock];
  int128 wide[kBlock];
  for_each_block(count, kBlock, [&](size_t start, size_t length) {
    if (encoder && encoder(path, values + start, length, format, narrow)) {
      return store(path, narrow, length, codes.from(start));
    }
    for (size_t i = 0; i < length; ++i) wide[i] = encode_exactly(values[start + i], format, overflow);
    store(path, wide, length, codes.from(start));
  });
}

}  // namespace

void encode(Path path, const float* values, size_t count, const Format& format, Codes codes) {
  encode_values(path, values, count, format, codes);
}

void encode(Path path, const double* values, size_t count, const Format& format, Codes codes) {
  encode_values(path, values, count, format, codes);
}

void decode(Path path, Codes codes, size_t count, int frac_bits, double* values) {
  const double step = std::ldexp(1.0, -frac_bits);
  visit(codes.type, [&](auto type) {
    if constexpr (sizeof(type) <= 8) {
      run_on(path, [=, from = codes.as<decltype(type)>()] {
        for (size_t i = 0; i < count; ++i) values[i] = static_cast<double>(from[i]) * step;
      });
    }
  });
}

void requantize(Path path, Codes from, size_t count, int frac_bits, const Format& format, Codes to) {
  const int source_bits = 8 * static_cast<int>(size_of(from.type)) + 1;
  const Rescaling rescaling{{frac_bits - format.frac_bits}, source_bits, format, {}, {}};
  visit_working_type(rescaling.working_bits(),
                     [&](auto type) { Requantizer<decltype(type)>{rescaling}(path, from, to, count); });
}

}  // namespace fxnn
