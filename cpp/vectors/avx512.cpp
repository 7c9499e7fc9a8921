#define FXNN_BEYOND_AVX2
#include "vectors/x86.h"

#ifdef FXNN_AVX512
FXNN_BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
#include "vectors/avx512.h"
#include "vectors/convert.h"
#include "vectors/multiply.h"

namespace fxnn {
namespace {

struct Avx512 : Avx512Bw {
  static constexpr Bytes kBytes = Bytes::unsigned_inputs;

  static Vector add_words(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_IN_PLACE(sums, "vpdpwssd", _mm512_dpwssd_epi32, x, w);
  }
  static Vector add_bytes(Vector sums, Vector x, Vector w) {
    FXNN_RETURN_IN_PLACE(sums, "vpdpbusd", _mm512_dpbusd_epi32, x, w);
  }
};

}  // namespace
}  // namespace fxnn
FXNN_END_TARGET

constinit const fxnn::Kernels fxnn::kAvx512 = FXNN_KERNELS_OVER(Avx512);
#endif
