#define FXNN_BEYOND_AVX2
#include "vectors/x86.h"

#ifdef FXNN_AVX512
FXNN_BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl")
#include "vectors/avx512.h"
#include "vectors/convert.h"
#include "vectors/multiply.h"
FXNN_END_TARGET

constinit const fxnn::Kernels fxnn::kAvx512Bw = FXNN_KERNELS_OVER(Avx512Bw);
#endif
