#include "vectors/kernels.h"

#include "vectors/convert.h"
#include "vectors/multiply.h"
#include "vectors/portable.h"

namespace fxnn {

constinit const Kernels kPortable = FXNN_KERNELS_OVER(Portable);

const Kernels& kernels_of([[maybe_unused]] Path path) {
#ifdef FXNN_X86
  if (path == Path::avx2) return kAvx2;
#endif
#ifdef FXNN_AVX_VNNI
  if (path == Path::avx_vnni) return kAvxVnni;
#endif
#ifdef FXNN_AVX512
  if (path == Path::avx512bw) return kAvx512Bw;
  if (path == Path::avx512) return kAvx512;
#endif
#ifdef FXNN_NEON
  if (path == Path::neon) return kNeon;
#endif
#ifdef FXNN_NEON_DOT
  if (path == Path::neon_dot) return kNeonDot;
#endif
  return kPortable;
}

}  // namespace fxnn
