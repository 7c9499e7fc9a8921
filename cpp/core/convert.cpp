#include "core/convert.h"

#include <cmath>
#include <functional>
#include <stdexcept>
#include <utility>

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

// Adding a large number rounds away the fraction, to even. What was lost is then exact, whereas x + 0.5 is not.
template <Rounding kRounding, class Real>
int32_t round_to_integer(Real x) {
  constexpr Real kLarge = sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52, kHalf = 0.5;
  const Real nearest = x + kLarge - kLarge, rest = x - nearest;
  const int32_t whole = static_cast<int32_t>(nearest);
  switch (kRounding) {
    case Rounding::floor:
      return whole - (rest < 0);
    case Rounding::ceil:
      return whole + (rest > 0);
    case Rounding::to_zero:
      return static_cast<int32_t>(x);
    case Rounding::half_up:
      return whole + (rest == kHalf);
    case Rounding::half_down:
      return whole - (rest == -kHalf);
    case Rounding::half_away:
      return static_cast<int32_t>(nearest + (rest == std::copysign(kHalf, x) ? rest + rest : 0));
    case Rounding::half_to_zero:
      return static_cast<int32_t>(nearest + (-rest == std::copysign(kHalf, x) ? rest + rest : 0));
    case Rounding::half_even:
      break;
  }
  return whole;
}

// Clamps, then rounds. Returns false if a value needs encode_exactly: it is NaN, or out of range in a
// format that does not saturate.
template <Rounding kRounding, class Real, class Value, class Code>
bool encode_block(Path path, const Value* values, size_t count, const Format& format, Code* codes) {
  int32_t unusual = 0;
  run_widest(path, [&] {
    const Real scale = std::ldexp(Real{1}, format.frac_bits);
    const Real low = static_cast<Real>(static_cast<int64_t>(format.min_code()));
    const Real high = static_cast<Real>(static_cast<int64_t>(format.max_code()));
    const auto each = [&](auto is_unusual) {
      int32_t found = 0;
      for (size_t i = 0; i < count; ++i) {
        const Real scaled = static_cast<Real>(values[i]) * scale;
        Real clamped = scaled > low ? scaled : low;
        clamped = clamped < high ? clamped : high;
        found |= -static_cast<int32_t>(is_unusual(scaled, clamped));
        codes[i] = static_cast<Code>(round_to_integer<kRounding>(clamped));
      }
      return found;
    };
    unusual = format.saturates() ? each([](Real x, Real) { return x != x; }) : each(std::not_equal_to<Real>());
  });
  return !unusual;
}

template <class Value, class Code>
using BlockEncoder = bool (*)(Path, const Value*, size_t, const Format&, Code*);

template <class Real, class Value, class Code, size_t... kRoundings>
BlockEncoder<Value, Code> encoder_for(Rounding rounding, std::index_sequence<kRoundings...>) {
  constexpr BlockEncoder<Value, Code> encoders[] = {
      encode_block<static_cast<Rounding>(kRoundings), Real, Value, Code>...};
  return encoders[static_cast<int>(rounding)];
}

// The vector loop needs values that Real can round, and a scaling that cannot underflow.
template <class Value, class Code>
BlockEncoder<Value, Code> choose_encoder(const Format& format) {
  constexpr bool is_float = std::is_same_v<Value, float>;
  constexpr std::make_index_sequence<8> roundings;
  const int magnitude_bits = format.width - format.is_signed;
  if constexpr (is_float) {
    if (magnitude_bits <= 22 && format.frac_bits >= 0 && format.frac_bits <= 127) {
      return encoder_for<float, float, Code>(format.rounding, roundings);
    }
  }
  if (magnitude_bits > 31 || (format.frac_bits < 0 && !is_float)) return nullptr;
  return encoder_for<double, Value, Code>(format.rounding, roundings);
}

// Writes codes of type Code in place, and others through a block of that type.
template <class Code, class Value>
void encode_as(Path path, const Value* values, size_t count, const Format& format, Codes codes) {
  constexpr size_t kValues = 4 * kBlock;
  const BlockEncoder<Value, Code> encoder = choose_encoder<Value, Code>(format);
  const OverflowRule<int128> overflow(format);
  const bool in_place = size_of(codes.type) == sizeof(Code);
  Code narrow[kValues];
  int128 wide[kValues];
  for_each_block(count, kValues, [&](size_t start, size_t length) {
    if (encoder && encoder(path, values + start, length, format, in_place ? codes.as<Code>() + start : narrow)) {
      if (!in_place) store(path, narrow, length, codes.from(start));
      return;
    }
    for (size_t i = 0; i < length; ++i) wide[i] = encode_exactly(values[start + i], format, overflow);
    store(path, wide, length, codes.from(start));
  });
}

template <class Value>
void encode_values(Path path, const Value* values, size_t count, const Format& format, Codes codes) {
  if (size_of(codes.type) <= 2) return encode_as<int16_t>(path, values, count, format, codes);
  encode_as<int32_t>(path, values, count, format, codes);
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
