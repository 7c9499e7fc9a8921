#include "vectors/x86.h"

#ifdef FXNN_X86
FXNN_BEGIN_TARGET("avx2,fma")
#include "vectors/avx2.h"
#include "vectors/convert.h"
#include "vectors/multiply.h"
FXNN_END_TARGET

constinit const fxnn::Kernels fxnn::kAvx2 = FXNN_KERNELS_OVER(Avx2);
#endif
