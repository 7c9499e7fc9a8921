#define FXNN_BEYOND_AVX2
#include "vectors/x86.h"

#ifdef FXNN_AVX_VNNI
FXNN_BEGIN_TARGET("avx2,fma,avxvnni")
#include "vectors/avx2.h"
#include "vectors/convert.h"
#include "vectors/multiply.h"

namespace fxnn {
namespace {

struct AvxVnni : Avx2 {
  static constexpr Bytes kBytes = Bytes::unsigned_inputs;

  static Vector add_words(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_IN_PLACE(sums, "%{vex%} vpdpwssd", _mm256_dpwssd_avx_epi32, x, w);
  }
  static Vector add_bytes(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_IN_PLACE(sums, "%{vex%} vpdpbusd", _mm256_dpbusd_avx_epi32, x, w);
  }
};

}  // namespace
}  // namespace fxnn
FXNN_END_TARGET

constinit const fxnn::Kernels fxnn::kAvxVnni = FXNN_KERNELS_OVER(AvxVnni);
#endif
