// The sets of vector instructions that we have code for. Which one runs is chosen at run time.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#define FXNN_X86 1
#endif

// FXNN_AVX512 needs GCC or Clang, which can give each function its own instructions.
// With FXNN_EMULATE, the SIMDe library stands in for the instructions beyond AVX2, so that any machine can test them.
#if defined(FXNN_X86) && defined(__GNUC__)
#define FXNN_AVX512 1
#if defined(FXNN_EMULATE) || __has_include(<avxvnniintrin.h>)
#define FXNN_AVX_VNNI 1
#endif
#endif

#ifdef __aarch64__
#define FXNN_NEON 1
#if defined(__ARM_FEATURE_DOTPROD) || (defined(__linux__) && !defined(__clang__))
#define FXNN_NEON_DOT 1
#endif
#endif

#ifdef __GNUC__
#define FXNN_INLINE_CALLEES __attribute__((flatten))
#else
#define FXNN_INLINE_CALLEES
#endif

// The functions between these two may use more instructions than the rest of the program.
#define FXNN_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define FXNN_BEGIN_TARGET(set) FXNN_PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#define FXNN_END_TARGET FXNN_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define FXNN_BEGIN_TARGET(set) FXNN_PRAGMA(GCC push_options) FXNN_PRAGMA(GCC target(set))
#define FXNN_END_TARGET FXNN_PRAGMA(GCC pop_options)
#else
#define FXNN_BEGIN_TARGET(set)
#define FXNN_END_TARGET
#endif

namespace fxnn {

// Each architecture's fastest comes last. The path avx512 has VNNI, and avx512bw lacks it.
enum class Path { portable, avx2, avx512bw, avx_vnni, avx512, neon, neon_dot };

bool can_run(Path path);

// Inlining a loop into these makes the compiler vectorize another copy of it.
#ifdef FXNN_AVX512
template <class Loop>
__attribute__((target("avx2"))) FXNN_INLINE_CALLEES void run_with_avx2(const Loop& loop) {
  loop();
}

template <class Loop>
__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))) FXNN_INLINE_CALLEES void run_with_avx512(
    const Loop& loop) {
  loop();
}
#endif

// Many loops first copy a captured count to a local. If a store could change it, they would not vectorize.
template <class Loop>
void run_on([[maybe_unused]] Path path, const Loop& loop) {
#ifdef FXNN_AVX512
  if (path != Path::portable) return run_with_avx2(loop);
#endif
  loop();
}

// For the few loops whose time is worth a third copy.
template <class Loop>
void run_widest(Path path, const Loop& loop) {
#if defined(FXNN_AVX512) && !defined(FXNN_EMULATE)
  if (path == Path::avx512 || path == Path::avx512bw) return run_with_avx512(loop);
#endif
  run_on(path, loop);
}

}  // namespace fxnn
