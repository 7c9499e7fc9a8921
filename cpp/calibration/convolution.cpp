#include "calibration/calibration.h"
#include "core/threads.h"
#include "vectors/kernels.h"

namespace fxnn {
namespace {

constexpr size_t kRowBlock = 40 * kWideRows;  // Their inputs stay in cache from one panel to the next.

}  // namespace

void convolve(Path path, size_t threads, const FloatConvolution& convolution, const float* padded, float* sums) {
  const Kernels& kernels = kernels_of(path);
  const size_t rows = convolution.origins.size();
  on_threads(threads, [&](size_t thread) {
    const size_t first = rows * thread / threads, end = rows * (thread + 1) / threads;
    for_each_block(end - first, kRowBlock, [&](size_t row, size_t count) {
      // The kernel only moves the lanes' bits, except where it multiplies them.
      kernels.multiply({.products = Products::floats,
                        .lanes = Lanes::channels,
                        .vectors = kernels.most_vectors,
                        .input = reinterpret_cast<const char*>(padded),
                        .rows = convolution.origins.data() + first + row,
                        .row_count = count,
                        .taps = convolution.taps.data(),
                        .tap_count = convolution.taps.size(),
                        .weights = convolution.weights.packed.data(),
                        .starts = convolution.weights.bias.data(),
                        .sums = reinterpret_cast<int32_t*>(sums) + (first + row) * convolution.channels,
                        .stride = convolution.channels,
                        .channels = convolution.channels});
    });
  });
}

}  // namespace fxnn
