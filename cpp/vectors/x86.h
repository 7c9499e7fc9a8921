// The instructions of x86, or SIMDe's imitations of them.
#pragma once

#include "vectors/kernels.h"

#if defined(FXNN_AVX512) && defined(FXNN_EMULATE) && defined(FXNN_BEYOND_AVX2)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_madd_epi16  // SIMDe 0.7 gives this name the wrong arguments.
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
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
