// The operations of portable.h in AVX-512.
#pragma once

#define FXNN_REGISTER "v"

namespace fxnn {
namespace {

struct Avx512Bw {
  static constexpr size_t kLanes = 16;
  static constexpr int kMostVectors = 4;
  static constexpr Bytes kBytes = Bytes::unsigned_pairs;
  using Vector = __m512i;

  static Vector load(const void* from) { return _mm512_loadu_si512(from); }
  static void store(void* to, Vector x) { _mm512_storeu_si512(to, x); }
  static void store_first(int32_t* to, Vector x, size_t count) {
    _mm512_mask_storeu_epi32(to, static_cast<__mmask16>((1u << count) - 1), x);
  }
  static Vector fill(int32_t value) { return _mm512_set1_epi32(value); }
  static Vector repeat_four(const char* bytes) { return fill(read<int32_t>(bytes)); }
  static Vector repeat_eight(const char* bytes) { return _mm512_set1_epi64(read<int64_t>(bytes)); }

  static Vector widen(const int8_t* codes) { return _mm512_cvtepi8_epi32(read<__m128i>(codes)); }
  static Vector widen(const uint8_t* codes) { return _mm512_cvtepu8_epi32(read<__m128i>(codes)); }
  static Vector widen(const int16_t* codes) { return _mm512_cvtepi16_epi32(load_half(codes)); }
  static Vector widen(const uint16_t* codes) { return _mm512_cvtepu16_epi32(load_half(codes)); }

  // Packing works within each quarter of a vector, so the pieces are sorted afterwards.
  template <class T>
  static void narrow(T* to, const Vector (&x)[4]) {
    constexpr bool kUnsignedWords = std::is_same_v<T, uint16_t>;
    const Vector a = kUnsignedWords ? _mm512_packus_epi32(x[0], x[1]) : _mm512_packs_epi32(x[0], x[1]);
    const Vector b = kUnsignedWords ? _mm512_packus_epi32(x[2], x[3]) : _mm512_packs_epi32(x[2], x[3]);
    if constexpr (sizeof(T) == 2) {
      const Vector order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
      store(to, _mm512_permutexvar_epi64(order, a));
      store(to + 2 * kLanes, _mm512_permutexvar_epi64(order, b));
    } else {
      const Vector order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
      store(to, _mm512_permutexvar_epi32(order,
                                         std::is_signed_v<T> ? _mm512_packs_epi16(a, b) : _mm512_packus_epi16(a, b)));
    }
  }

  template <size_t kPiece>
  static void zip(Vector& a, Vector& b) {
    const Vector x = a;
    if constexpr (kPiece == 1) a = _mm512_unpacklo_epi8(x, b), b = _mm512_unpackhi_epi8(x, b);
    if constexpr (kPiece == 2) a = _mm512_unpacklo_epi16(x, b), b = _mm512_unpackhi_epi16(x, b);
    if constexpr (kPiece == 16) {
      a = _mm512_permutex2var_epi64(x, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), b);
      b = _mm512_permutex2var_epi64(x, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), b);
    }
  }

  static Vector add(Vector a, Vector b) { return _mm512_add_epi32(a, b); }
  static Vector add_neighbours(Vector a, Vector b) {
    const Vector even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    return add(_mm512_permutex2var_epi32(a, even, b), _mm512_permutex2var_epi32(a, add(even, fill(1)), b));
  }
  static Vector max(Vector a, Vector b) { return _mm512_max_epi32(a, b); }
  static Vector min(Vector a, Vector b) { return _mm512_min_epi32(a, b); }
  static Vector shift_left(Vector x, Vector bits) { return _mm512_sllv_epi32(x, bits); }
  static Vector shift_right(Vector x, Vector bits) { return _mm512_srav_epi32(x, bits); }
  static Vector if_negative(Vector x, Vector then) { return _mm512_and_si512(shift_right(x, fill(31)), then); }
  static Vector high_half(Vector a, Vector b, int64_t addend) {
    const Vector added = _mm512_set1_epi64(addend);
    const Vector even = _mm512_add_epi64(_mm512_mul_epi32(a, b), added);
    const Vector odd = _mm512_add_epi64(_mm512_mul_epi32(_mm512_srli_epi64(a, 32), _mm512_srli_epi64(b, 32)), added);
    const Vector halves = _mm512_setr_epi32(1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15, 31);
    return _mm512_permutex2var_epi32(even, halves, odd);
  }

  static Vector as_words(Vector pairs) { return pairs; }
  static Vector add_words(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_SUM_IN_PLACE(sums, "vpaddd", add, _mm512_madd_epi16(x, w));
  }
  static Vector add_bytes(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_SUM_IN_PLACE(sums, "vpaddd", add, add_shorts(_mm512_maddubs_epi16(x, w)));
  }
  static Vector add_bytes_as_shorts(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_SUM_IN_PLACE(sums, "vpaddw", _mm512_add_epi16, _mm512_maddubs_epi16(x, w));
  }
  static Vector add_shorts(Vector shorts) { return _mm512_madd_epi16(shorts, _mm512_set1_epi16(1)); }
  static Vector add_floats(Vector sums, Vector x, Vector w) { FXNN_RETURN_IN_PLACE(sums, "vfmadd231ps", fused, x, w); }
  static Vector fused(Vector sums, Vector x, Vector w) {
    const auto results = _mm512_fmadd_ps(_mm512_castsi512_ps(x), _mm512_castsi512_ps(w), _mm512_castsi512_ps(sums));
    return _mm512_castps_si512(results);
  }

  static Vector pinned(Vector x) {
#ifndef FXNN_EMULATE
    asm volatile("" : "+v"(x));
#endif
    return x;
  }

 private:
  static __m256i load_half(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }
};

}  // namespace
}  // namespace fxnn
