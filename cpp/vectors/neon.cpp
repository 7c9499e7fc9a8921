#include "vectors/kernels.h"

#ifdef FXNN_NEON
#include <arm_neon.h>

#include "vectors/convert.h"
#include "vectors/multiply.h"
#include "vectors/neon.h"

constinit const fxnn::Kernels fxnn::kNeon = FXNN_KERNELS_OVER(Neon);
#endif
