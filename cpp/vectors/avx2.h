// The operations of portable.h in AVX2.
#pragma once

#define FXNN_REGISTER "x"  // One of the first sixteen.

namespace fxnn {
namespace {

struct Avx2 {
  static constexpr size_t kLanes = 8;
  static constexpr int kMostVectors = 2;
  static constexpr Bytes kBytes = Bytes::unsigned_pairs;
  using Vector = __m256i;

  static Vector load(const void* from) { return _mm256_loadu_si256(static_cast<const Vector*>(from)); }
  static void store(void* to, Vector x) { _mm256_storeu_si256(static_cast<Vector*>(to), x); }
  static void store_first(int32_t* to, Vector x, size_t count) {
    const Vector lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    _mm256_maskstore_epi32(to, _mm256_cmpgt_epi32(fill(static_cast<int32_t>(count)), lanes), x);
  }
  static Vector fill(int32_t value) { return _mm256_set1_epi32(value); }
  static Vector repeat_four(const char* bytes) { return fill(read<int32_t>(bytes)); }
  static Vector repeat_eight(const char* bytes) { return _mm256_set1_epi64x(read<int64_t>(bytes)); }

  static Vector widen(const int8_t* codes) { return _mm256_cvtepi8_epi32(_mm_set_epi64x(0, read<int64_t>(codes))); }
  static Vector widen(const uint8_t* codes) { return _mm256_cvtepu8_epi32(_mm_set_epi64x(0, read<int64_t>(codes))); }
  static Vector widen(const int16_t* codes) { return _mm256_cvtepi16_epi32(load_half(codes)); }
  static Vector widen(const uint16_t* codes) { return _mm256_cvtepu16_epi32(load_half(codes)); }

  // Packing works within each half of a vector, so the pieces are sorted afterwards.
  template <class T>
  static void narrow(T* to, const Vector (&x)[4]) {
    constexpr bool kUnsignedWords = std::is_same_v<T, uint16_t>;
    const Vector a = kUnsignedWords ? _mm256_packus_epi32(x[0], x[1]) : _mm256_packs_epi32(x[0], x[1]);
    const Vector b = kUnsignedWords ? _mm256_packus_epi32(x[2], x[3]) : _mm256_packs_epi32(x[2], x[3]);
    if constexpr (sizeof(T) == 2) {
      store(to, _mm256_permute4x64_epi64(a, 0xD8));
      store(to + 2 * kLanes, _mm256_permute4x64_epi64(b, 0xD8));
    } else {
      const Vector bytes = std::is_signed_v<T> ? _mm256_packs_epi16(a, b) : _mm256_packus_epi16(a, b);
      store(to, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
  }

  template <size_t kPiece>
  static void zip(Vector& a, Vector& b) {
    const Vector x = a;
    if constexpr (kPiece == 1) a = _mm256_unpacklo_epi8(x, b), b = _mm256_unpackhi_epi8(x, b);
    if constexpr (kPiece == 2) a = _mm256_unpacklo_epi16(x, b), b = _mm256_unpackhi_epi16(x, b);
    if constexpr (kPiece == 16) a = _mm256_permute2x128_si256(x, b, 0x20), b = _mm256_permute2x128_si256(x, b, 0x31);
  }

  static Vector add(Vector a, Vector b) { return _mm256_add_epi32(a, b); }
  static Vector add_neighbours(Vector a, Vector b) { return _mm256_permute4x64_epi64(_mm256_hadd_epi32(a, b), 0xD8); }
  static Vector max(Vector a, Vector b) { return _mm256_max_epi32(a, b); }
  static Vector min(Vector a, Vector b) { return _mm256_min_epi32(a, b); }
  static Vector shift_left(Vector x, Vector bits) { return _mm256_sllv_epi32(x, bits); }
  static Vector shift_right(Vector x, Vector bits) { return _mm256_srav_epi32(x, bits); }
  static Vector if_negative(Vector x, Vector then) { return _mm256_and_si256(_mm256_srai_epi32(x, 31), then); }
  static Vector high_half(Vector a, Vector b, int64_t addend) {
    const Vector added = _mm256_set1_epi64x(addend);
    const Vector even = _mm256_add_epi64(_mm256_mul_epi32(a, b), added);
    const Vector odd = _mm256_add_epi64(_mm256_mul_epi32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32)), added);
    return _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xAA);
  }

  static Vector load_as_words(const void* bytes) { return _mm256_cvtepi8_epi16(load_half(bytes)); }
  static Vector as_words(Vector pairs) { return pairs; }
  // Its one overflow, 2 * (-32768)^2, is still right modulo 2^32.
  static Vector add_words(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_SUM_IN_PLACE(sums, "vpaddd", add, _mm256_madd_epi16(x, w));
  }
  static Vector add_bytes(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_SUM_IN_PLACE(sums, "vpaddd", add, add_shorts(_mm256_maddubs_epi16(x, w)));
  }
  // Each lane is two sums of 16 bits, which add_shorts adds up.
  static Vector add_bytes_as_shorts(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_SUM_IN_PLACE(sums, "vpaddw", _mm256_add_epi16, _mm256_maddubs_epi16(x, w));
  }
  static Vector add_shorts(Vector shorts) { return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1)); }
  static Vector add_floats(Vector sums, Vector x, Vector w) { FXNN_RETURN_IN_PLACE(sums, "vfmadd231ps", fused, x, w); }
  static Vector fused(Vector sums, Vector x, Vector w) {
    const auto results = _mm256_fmadd_ps(_mm256_castsi256_ps(x), _mm256_castsi256_ps(w), _mm256_castsi256_ps(sums));
    return _mm256_castps_si256(results);
  }

  static Vector pinned(Vector x) {
#if defined(__GNUC__) && !defined(FXNN_EMULATE)
    asm volatile("" : "+x"(x));
#endif
    return x;
  }

 private:
  static __m128i load_half(const void* from) { return _mm_loadu_si128(static_cast<const __m128i*>(from)); }
};

}  // namespace
}  // namespace fxnn
