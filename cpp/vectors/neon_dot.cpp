#include "vectors/kernels.h"

#ifdef FXNN_NEON_DOT
#include <arm_neon.h>

#ifndef __ARM_FEATURE_DOTPROD
#define FXNN_RAISED_TARGET  // The next line defines __ARM_FEATURE_DOTPROD, so that cannot be tested again.
FXNN_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
#include "vectors/convert.h"
#include "vectors/multiply.h"
#include "vectors/neon.h"

namespace fxnn {
namespace {

struct NeonDot : Neon {
  static constexpr Bytes kBytes = Bytes::signed_inputs;

  static Vector add_bytes(Vector sums, Vector x, Vector w) {
    return pinned(vdotq_s32(sums, vreinterpretq_s8_s32(x), vreinterpretq_s8_s32(w)));
  }
};

}  // namespace
}  // namespace fxnn
#ifdef FXNN_RAISED_TARGET
FXNN_END_TARGET
#endif

constinit const fxnn::Kernels fxnn::kNeonDot = FXNN_KERNELS_OVER(NeonDot);
#endif
