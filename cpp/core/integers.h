// Arrays of integers whose element type is known only at run time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <vector>

#include "core/cpu_path.h"

#if defined(_MSC_VER) && !defined(__clang__)
#include <__msvc_int128.hpp>
#endif

namespace fxnn {

#if defined(_MSC_VER) && !defined(__clang__)
using int128 = std::_Signed128;
#else
using int128 = __int128;
#endif

// In order of size, each signed type before its unsigned one.
enum class Type { i8, u8, i16, u16, i32, u32, i64, u64, i128 };

inline Type type_of(size_t bytes, bool is_unsigned) {
  return static_cast<Type>(2 * std::countr_zero(bytes) + is_unsigned);
}

// Calls `action` with a value of the C++ type, for the signed types that most steps keep tensors in.
// Bytes and unsigned words reach only dots and converters, and need `visit`.
template <class Action>
decltype(auto) visit_storage(Type type, Action&& action) {
  switch (type) {
    case Type::i16:
      return action(int16_t{});
    case Type::i32:
      return action(int32_t{});
    case Type::i64:
      return action(int64_t{});
    default:
      return action(int128{});
  }
}

template <class Action>
decltype(auto) visit(Type type, Action&& action) {
  switch (type) {
    case Type::i8:
      return action(int8_t{});
    case Type::u8:
      return action(uint8_t{});
    case Type::u16:
      return action(uint16_t{});
    case Type::u32:
      return action(uint32_t{});
    case Type::u64:
      return action(uint64_t{});
    default:
      return visit_storage(type, action);
  }
}

// Calls `action` with the narrowest type to compute in that has `bits` bits, the sign included.
template <class Action>
decltype(auto) visit_working_type(int bits, Action&& action) {
  if (bits <= 32) return action(int32_t{});
  if (bits <= 64) return action(int64_t{});
  return action(int128{});
}

inline size_t size_of(Type type) {
  return visit(type, [](auto value) { return sizeof(value); });
}

struct Codes {
  void* data;
  Type type;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  template <class T>
  bool holds() const {
    return visit(type, [](auto value) { return std::is_same_v<decltype(value), T>; });
  }

  Codes from(size_t index) const { return {as<char>() + index * size_of(type), type}; }
};

// A vector that straddles two cache lines takes twice as long to load, so these arrays start where a line does.
template <class T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  LineAllocator() = default;
  template <class Other>
  LineAllocator(const LineAllocator<Other>&) {}

  T* allocate(size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), kLine)); }
  void deallocate(T* data, size_t) { ::operator delete(data, kLine); }
  bool operator==(const LineAllocator&) const = default;
};

template <class T>
using Aligned = std::vector<T, LineAllocator<T>>;

// Loops work on blocks of about this many elements, so that their temporaries stay in the L1 cache.
constexpr size_t kBlock = 512;

template <class From, class To>
void cast(Path path, const From* from, To* to, size_t count) {
  run_on(path, [=] {
    // Copies, since a stored byte could otherwise be part of what the loop captured.
    const From* x = from;
    To* __restrict out = to;
    for (size_t i = 0, length = count; i < length; ++i) out[i] = static_cast<To>(x[i]);
  });
}

// Returns the codes as type T: in place if they have that type, and otherwise copied to `spare`.
template <class T>
const T* load(Path path, Codes codes, size_t count, T* spare) {
  if (codes.holds<T>()) return codes.as<T>();
  visit(codes.type, [&](auto value) { cast(path, codes.as<decltype(value)>(), spare, count); });
  return spare;
}

template <class T>
void store(Path path, const T* values, size_t count, Codes codes) {
  visit(codes.type, [&](auto value) { cast(path, values, codes.as<decltype(value)>(), count); });
}

// Copies rows of `count` codes, from one type to any that holds them. Strides are from row to row.
inline void copy_rows(Path path, Codes from, size_t from_stride, Codes to, size_t to_stride, size_t rows,
                      size_t count) {
  visit_storage(from.type, [&]<class From>(From) {
    visit_storage(to.type, [&]<class To>(To) {
      run_on(path, [=] {
        const size_t length = count;
        for (size_t row = 0; row < rows; ++row) {
          const From* x = from.as<From>() + row * from_stride;
          To* __restrict out = to.as<To>() + row * to_stride;
          for (size_t i = 0; i < length; ++i) out[i] = static_cast<To>(x[i]);
        }
      });
    });
  });
}

// Repeats per-channel constants to fill a block, so that a loop over few channels still vectorizes.
// Sixteen pixels are always a whole number of vectors.
template <class T, class From>
std::vector<T> repeat_to_block(const std::vector<From>& channels) {
  const size_t period = channels.size();
  const size_t step = period > kBlock / 4 ? period : 16 * period;
  std::vector<T> block(std::max<size_t>(1, kBlock / step) * step);
  for (size_t i = 0; i < block.size(); ++i) block[i] = static_cast<T>(channels[i % period]);
  return block;
}

template <class Action>
void for_each_block(size_t count, size_t block, Action&& action) {
  for (size_t start = 0; start < count; start += block) action(start, std::min(block, count - start));
}

}  // namespace fxnn
