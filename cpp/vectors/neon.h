// The operations of portable.h in Arm's NEON.
#pragma once

namespace fxnn {
namespace {

struct Neon {
  static constexpr size_t kLanes = 4;
  static constexpr int kMostVectors = 4;
  static constexpr Bytes kBytes = Bytes::none;
  using Vector = int32x4_t;

  static Vector load(const void* from) { return vreinterpretq_s32_u8(vld1q_u8(static_cast<const uint8_t*>(from))); }
  static void store(int32_t* to, Vector x) { vst1q_s32(to, x); }
  static void store_first(int32_t* to, Vector x, size_t count) {
    vst1q_lane_s32(to, x, 0);
    if (count > 1) vst1q_lane_s32(to + 1, x, 1);
    if (count > 2) vst1q_lane_s32(to + 2, x, 2);
  }
  static Vector fill(int32_t value) { return vdupq_n_s32(value); }
  static Vector repeat_four(const char* bytes) { return fill(read<int32_t>(bytes)); }
  static Vector repeat_eight(const char* bytes) { return vreinterpretq_s32_s64(vdupq_n_s64(read<int64_t>(bytes))); }

  static Vector widen(const int8_t* codes) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(read<uint32_t>(codes)))));
  }
  static Vector widen(const uint8_t* codes) {
    return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(read<uint32_t>(codes))))));
  }
  static Vector widen(const int16_t* codes) { return vmovl_s16(vld1_s16(codes)); }
  static Vector widen(const uint16_t* codes) { return vreinterpretq_s32_u32(vmovl_u16(vld1_u16(codes))); }

  template <class T>
  static void narrow(T* to, const Vector (&x)[4]) {
    if constexpr (std::is_same_v<T, uint16_t>) {
      vst1q_u16(to, vqmovun_high_s32(vqmovun_s32(x[0]), x[1]));
      vst1q_u16(to + 8, vqmovun_high_s32(vqmovun_s32(x[2]), x[3]));
    } else {
      const int16x8_t a = vqmovn_high_s32(vqmovn_s32(x[0]), x[1]), b = vqmovn_high_s32(vqmovn_s32(x[2]), x[3]);
      if constexpr (std::is_same_v<T, int16_t>) vst1q_s16(to, a), vst1q_s16(to + 8, b);
      if constexpr (std::is_same_v<T, int8_t>) vst1q_s8(to, vqmovn_high_s16(vqmovn_s16(a), b));
      if constexpr (std::is_same_v<T, uint8_t>) vst1q_u8(to, vqmovun_high_s16(vqmovun_s16(a), b));
    }
  }

  template <size_t kPiece>
  static void zip(Vector& a, Vector& b) {
    if constexpr (kPiece == 1) {
      const int8x16x2_t both = vzipq_s8(vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
      a = vreinterpretq_s32_s8(both.val[0]), b = vreinterpretq_s32_s8(both.val[1]);
    } else if constexpr (kPiece == 2) {
      const int16x8x2_t both = vzipq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b));
      a = vreinterpretq_s32_s16(both.val[0]), b = vreinterpretq_s32_s16(both.val[1]);
    }
  }

  // Unsigned, because GCC takes it that signed lanes do not overflow.
  static Vector add(Vector a, Vector b) {
    return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
  }
  static Vector add_neighbours(Vector a, Vector b) { return vpaddq_s32(a, b); }
  static Vector max(Vector a, Vector b) { return vmaxq_s32(a, b); }
  static Vector min(Vector a, Vector b) { return vminq_s32(a, b); }
  static Vector shift_left(Vector x, Vector bits) { return vshlq_s32(x, bits); }
  static Vector shift_right(Vector x, Vector bits) { return vshlq_s32(x, vnegq_s32(bits)); }
  static Vector if_negative(Vector x, Vector then) { return vandq_s32(vshrq_n_s32(x, 31), then); }
  static Vector high_half(Vector a, Vector b, int64_t addend) {
    const int64x2_t added = vdupq_n_s64(addend);
    const int64x2_t first = vmlal_s32(added, vget_low_s32(a), vget_low_s32(b)), last = vmlal_high_s32(added, a, b);
    return vuzp2q_s32(vreinterpretq_s32_s64(first), vreinterpretq_s32_s64(last));
  }

  // The first word of each pair, and then the second of each.
  static Vector as_words(Vector pairs) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(pairs), order));
  }
  static Vector add_words(Vector sums, Vector inputs, Vector weights) {
    const int16x8_t x = vreinterpretq_s16_s32(inputs), w = vreinterpretq_s16_s32(weights);
    return pinned(vmlal_high_s16(vmlal_s16(sums, vget_low_s16(x), vget_low_s16(w)), x, w));
  }
  static Vector add_floats(Vector sums, Vector x, Vector w) {
    const float32x4_t results =
        vfmaq_f32(vreinterpretq_f32_s32(sums), vreinterpretq_f32_s32(x), vreinterpretq_f32_s32(w));
    return pinned(vreinterpretq_s32_f32(results));
  }

  static Vector pinned(Vector x) {
    asm volatile("" : "+w"(x));
    return x;
  }
};

}  // namespace
}  // namespace fxnn
