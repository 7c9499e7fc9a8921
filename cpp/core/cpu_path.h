// Chooses between the portable and the AVX2 build of a loop at run time. The AVX-512 path adds kernels of its own.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#define FXNN_X86 1
#endif

#if defined(FXNN_X86) && defined(__GNUC__)
#define FXNN_AVX2 __attribute__((target("avx2")))
#define FXNN_AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define FXNN_INLINE_CALLEES __attribute__((flatten))
#else
#define FXNN_AVX2
#define FXNN_INLINE_CALLEES
#endif

#if defined(FXNN_X86) && !defined(__GNUC__)
#include <windows.h>
#undef min
#undef max
#endif

namespace fxnn {

enum class Path { portable, avx2, avx512 };

inline bool has_avx2() {
#if !defined(FXNN_X86)
  return false;
#elif defined(__GNUC__)
  return __builtin_cpu_supports("avx2");
#else
  return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE);
#endif
}

// With VNNI, its products of bytes.
inline bool has_avx512() {
#ifdef FXNN_AVX512
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

// Inlining the loop here makes the compiler vectorize a second copy of it for AVX2.
template <class Loop>
FXNN_AVX2 FXNN_INLINE_CALLEES void run_with_avx2(const Loop& loop) {
  loop();
}

template <class Loop>
void run_on(Path path, const Loop& loop) {
  if (path != Path::portable) {
    run_with_avx2(loop);
  } else {
    loop();
  }
}

}  // namespace fxnn
