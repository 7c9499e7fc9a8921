// The operations on vectors of 32-bit lanes, in plain C++. Each other path gives the same results in its instructions.
#pragma once

#include <array>

#include "vectors/kernels.h"

namespace fxnn {
namespace {

struct Portable {
  static constexpr size_t kLanes = 4;
  static constexpr int kMostVectors = 2;  // Six rows of so many sums fit the registers.
  static constexpr Bytes kBytes = Bytes::none;
  using Vector = std::array<int32_t, kLanes>;

  template <class Lane>
  static Vector from_lanes(const Lane& lane) {
    Vector x;
    for (size_t i = 0; i < kLanes; ++i) x[i] = static_cast<int32_t>(lane(i));
    return x;
  }

  static Vector load(const void* from) { return read<Vector>(from); }
  static void store(int32_t* to, Vector x) { std::memcpy(to, &x, sizeof x); }
  static void store_first(int32_t* to, Vector x, size_t count) { std::memcpy(to, &x, count * sizeof *to); }
  static Vector fill(int32_t value) { return {value, value, value, value}; }
  static Vector repeat_four(const char* bytes) { return fill(read<int32_t>(bytes)); }
  static Vector repeat_eight(const char* bytes) {
    return from_lanes([=](size_t i) { return read<int32_t>(bytes + i % 2 * 4); });
  }

  template <class T>
  static Vector widen(const T* codes) {
    return from_lanes([=](size_t i) { return codes[i]; });
  }

  // Values beyond the type saturate.
  template <class T>
  static void narrow(T* to, const Vector (&four)[4]) {
    constexpr int32_t kLow = std::numeric_limits<T>::min(), kHigh = std::numeric_limits<T>::max();
    for (size_t i = 0; i < 4 * kLanes; ++i)
      to[i] = static_cast<T>(std::clamp(four[i / kLanes][i % kLanes], kLow, kHigh));
  }

  // Interleaves pieces of so many bytes from a and b, and leaves the first half in a and the second in b.
  // In a longer vector, each 16 bytes do this on their own, unless they are the pieces.
  template <size_t kPiece>
  static void zip(Vector& a, Vector& b) {
    char both[2 * sizeof(Vector)];
    for (size_t i = 0; i < sizeof(Vector); i += kPiece) {
      std::memcpy(both + 2 * i, reinterpret_cast<const char*>(&a) + i, kPiece);
      std::memcpy(both + 2 * i + kPiece, reinterpret_cast<const char*>(&b) + i, kPiece);
    }
    a = load(both), b = load(both + sizeof(Vector));
  }

  // Sums wrap.
  static Vector add(Vector a, Vector b) {
    return from_lanes([&](size_t i) { return static_cast<uint32_t>(a[i]) + b[i]; });
  }
  static Vector add_neighbours(Vector a, Vector b) { return add({a[0], a[2], b[0], b[2]}, {a[1], a[3], b[1], b[3]}); }
  static Vector max(Vector a, Vector b) {
    return from_lanes([&](size_t i) { return std::max(a[i], b[i]); });
  }
  static Vector min(Vector a, Vector b) {
    return from_lanes([&](size_t i) { return std::min(a[i], b[i]); });
  }
  static Vector shift_left(Vector x, Vector bits) {
    return from_lanes([&](size_t i) { return x[i] << bits[i]; });
  }
  static Vector shift_right(Vector x, Vector bits) {
    return from_lanes([&](size_t i) { return x[i] >> bits[i]; });
  }
  static Vector if_negative(Vector x, Vector then) {
    return from_lanes([&](size_t i) { return x[i] < 0 ? then[i] : 0; });
  }
  static Vector high_half(Vector a, Vector b, int64_t addend) {
    return from_lanes([&](size_t i) { return (int64_t{a[i]} * b[i] + addend) >> 32; });
  }

  // Gives pairs of words the order in which add_words wants them.
  static Vector as_words(Vector pairs) { return pairs; }

  // Adds to each lane the products of its two signed words. Paths with add_bytes do the same for four bytes.
  static Vector add_words(Vector sums, Vector inputs, Vector weights) {
    const auto x = read<std::array<int16_t, 2 * kLanes>>(&inputs), w = read<std::array<int16_t, 2 * kLanes>>(&weights);
    const auto product = [&](size_t i) { return static_cast<uint32_t>(x[i] * w[i]); };
    return from_lanes([&](size_t i) { return sums[i] + product(2 * i) + product(2 * i + 1); });
  }

  // Here the lanes hold floats. Other paths may round only once.
  static Vector add_floats(Vector sums, Vector inputs, Vector weights) {
    using Floats = std::array<float, kLanes>;
    Floats results = read<Floats>(&sums);
    for (size_t i = 0; i < kLanes; ++i) results[i] += read<Floats>(&inputs)[i] * read<Floats>(&weights)[i];
    return read<Vector>(&results);
  }

  // Elsewhere this keeps a value in its register. Without it, GCC computes all products first, and spills.
  static Vector pinned(Vector x) { return x; }
};

}  // namespace
}  // namespace fxnn
