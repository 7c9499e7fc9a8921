// The instructions of x86, or SIMDe's imitations of them.
#pragma once

#include "vectors/kernels.h"

// A file defines FXNN_BEYOND_AVX2 if its instructions are among those that FXNN_EMULATE imitates.
#if defined(FXNN_AVX512) && defined(FXNN_EMULATE) && defined(FXNN_BEYOND_AVX2)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_madd_epi16  // SIMDe 0.7 gives this name the wrong arguments.
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
// It lacks those that follow.
#define FXNN_WIDENED(halves) simde__m512i_from_private({.i32 = __builtin_convertvector(halves, __v16si)})
#define _mm512_cvtepi8_epi32(x) FXNN_WIDENED(simde__m128i_to_private(x).i8)
#define _mm512_cvtepu8_epi32(x) FXNN_WIDENED(simde__m128i_to_private(x).u8)
#define _mm512_cvtepi16_epi32(x) FXNN_WIDENED(simde__m256i_to_private(x).i16)
#define _mm512_cvtepu16_epi32(x) FXNN_WIDENED(simde__m256i_to_private(x).u16)
#define _mm512_mask_storeu_epi32(to, mask, x) \
  for (int lane = 0; lane < 16 && (mask) >> lane & 1; ++lane) (to)[lane] = simde__m512i_to_private(x).i32[lane]
#define _mm512_srav_epi32(x, bits) \
  simde__m512i_from_private({.i32 = simde__m512i_to_private(x).i32 >> simde__m512i_to_private(bits).i32})
#undef FXNN_BEGIN_TARGET
#undef FXNN_END_TARGET
#define FXNN_BEGIN_TARGET(set)
#define FXNN_END_TARGET
#elif defined(FXNN_X86)
#if defined(__GNUC__) && !defined(__clang__)  // GCC 12 takes its own headers' undefined vectors for mistakes.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#endif

// Returns an instruction's result in the register of `sums`. Given only the intrinsic, GCC copies each sum twice.
// FXNN_REGISTER takes no arguments. It is the asm constraint that avx2.h or avx512.h defines.
#if defined(__GNUC__) && !defined(__clang__) && !defined(FXNN_EMULATE)
#define FXNN_RETURN_IN_PLACE(sums, instruction, intrinsic, a, b)                                          \
  asm volatile(instruction " %2, %1, %0" : "+" FXNN_REGISTER(sums) : FXNN_REGISTER(a), FXNN_REGISTER(b)); \
  return sums
#define FXNN_RETURN_SUM_IN_PLACE(sums, instruction, intrinsic, a)                       \
  asm volatile(instruction " %1, %0, %0" : "+" FXNN_REGISTER(sums) : FXNN_REGISTER(a)); \
  return sums
#else
#define FXNN_RETURN_IN_PLACE(sums, instruction, intrinsic, a, b) return intrinsic(sums, a, b)
#define FXNN_RETURN_SUM_IN_PLACE(sums, instruction, intrinsic, a) return intrinsic(sums, a)
#endif
