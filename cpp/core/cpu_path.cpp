#include "core/cpu_path.h"

#if defined(FXNN_AVX512)
#include <cpuid.h>
#elif defined(FXNN_X86)
#include <windows.h>
#elif defined(FXNN_NEON_DOT) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace fxnn {

bool can_run(Path path) {
  switch (path) {
#if defined(FXNN_AVX512) && defined(FXNN_EMULATE)
    case Path::avx2:
    case Path::avx512bw:
    case Path::avx_vnni:
    case Path::avx512:
      return __builtin_cpu_supports("avx2");
#elif defined(FXNN_AVX512)
    case Path::avx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case Path::avx512bw:
      return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512vl");
    case Path::avx512:
      return can_run(Path::avx512bw) && __builtin_cpu_supports("avx512vnni");
#ifdef FXNN_AVX_VNNI
    case Path::avx_vnni: {
      unsigned features, unused;
      return can_run(Path::avx2) && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
             (features & bit_AVXVNNI);
    }
#endif
#elif defined(FXNN_X86)
    case Path::avx2:
      return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE);
#elif defined(FXNN_NEON)
    case Path::neon:
      return true;
#if defined(__ARM_FEATURE_DOTPROD)
    case Path::neon_dot:
      return true;
#elif defined(FXNN_NEON_DOT)
    case Path::neon_dot:
      return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
#endif
    default:
      return path == Path::portable;
  }
}

}  // namespace fxnn
