#include "kernels/dot_input.h"

#include <cstring>

namespace fxnn {
namespace {

// A run may be a single pixel, for which a call of memcpy would take longer than copying a known number of bytes.
template <class Size>
void copy_runs(const DotInput& input, size_t samples, const char* from, char* digits, Size bytes) {
  const size_t digit_bytes = input.digit_bytes;
  for (size_t sample = 0; sample < samples; ++sample, digits += input.sample_bytes()) {
    for (int32_t place : input.placement) std::memcpy(digits + place * digit_bytes, from, bytes), from += bytes;
  }
}

void copy_runs(const DotInput& input, size_t samples, const char* from, char* digits) {
  const size_t bytes = input.run * input.digit_bytes;
  if (bytes == 8) return copy_runs(input, samples, from, digits, std::integral_constant<size_t, 8>());
  if (bytes == 16) return copy_runs(input, samples, from, digits, std::integral_constant<size_t, 16>());
  if (bytes == 32) return copy_runs(input, samples, from, digits, std::integral_constant<size_t, 32>());
  copy_runs(input, samples, from, digits, bytes);
}

// Planes below the top one hold unsigned digits, which are centred by flipping their top bit.
template <class In, class Digit>
void fill_plane(const DotInput& input, const Tile& tile, const In* codes, int plane, Digit* digits) {
  using Bits = std::conditional_t<sizeof(In) <= 4, uint32_t, uint64_t>;
  const auto fill = [&](auto digit) {
    const size_t run = input.run;
    const In* from = codes;
    if (input.padded_size != input.placement.size() * run) {
      std::fill_n(digits, tile.samples * input.padded_size, digit(static_cast<Bits>(input.padding)));
    }
    for (size_t sample = 0; sample < tile.samples; ++sample) {
      for (int32_t place : input.placement) {
        Digit* __restrict to = digits + sample * input.padded_size + place;
        for (size_t i = 0; i < run; ++i) to[i] = digit(static_cast<Bits>(from[i]));
        from += run;
      }
    }
  };
  const Bits offset = static_cast<Bits>(input.offset);
  if (input.planes == 1) {
    return run_on(tile.path, [&] { fill([=](Bits code) { return static_cast<Digit>(code + offset); }); });
  }
  const int shift = 16 * plane, flip = plane + 1 < input.planes ? 0x8000 : 0;
  if constexpr (sizeof(Digit) == 2) {  // Bytes never have a second plane.
    run_on(tile.path, [&] { fill([=](Bits code) { return static_cast<Digit>(((code + offset) >> shift) ^ flip); }); });
  }
}

template <class Digit>
const void* digits_as(const DotInput& input, Tile& tile, const Buffer& from) {
  const bool is_unchanged =
      size_of(from.type) == sizeof(Digit) && static_cast<Digit>(input.offset) == 0 && input.planes == 1;
  if (is_unchanged && input.run == input.padded_size) return tile[from].data;

  const size_t plane_size = tile.samples * input.padded_size, count = input.planes * plane_size;
  Digit* digits = tile.scratch<Digit>(0, count);
  if (is_unchanged) {
    run_widest(tile.path, [&] { std::fill_n(digits, count, static_cast<Digit>(input.padding)); });
    copy_runs(input, tile.samples, tile[from].as<char>(), reinterpret_cast<char*>(digits));
    return digits;
  }
  visit(from.type, [&]<class In>(In) {
    for (int plane = 0; plane < input.planes; ++plane) {
      fill_plane(input, tile, tile[from].as<In>(), plane, digits + plane * plane_size);
    }
  });
  return digits;
}

}  // namespace

const char* DotInput::digits(Tile& tile, const Buffer& from) const {
  return static_cast<const char*>(digit_bytes == 1 ? digits_as<uint8_t>(*this, tile, from)
                                                   : digits_as<uint16_t>(*this, tile, from));
}

}  // namespace fxnn
