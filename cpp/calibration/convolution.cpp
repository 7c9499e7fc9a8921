#include "calibration/calibration.h"
#include "core/threads.h"
#include "kernels/winograd_steps.h"

namespace fxnn {
namespace {

constexpr size_t kRowBlock = 40 * kWideRows;  // Their inputs stay in cache from one panel to the next.
constexpr size_t kMostPatches = 9 * kWideRows;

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

void convolve_by_winograd(Path path, size_t threads, const FloatWeights& weights, FloatImages images, size_t channels,
                          float* sums) {
  const size_t inputs = images.channels, down = images.height / 2 - 1, across = images.width / 2 - 1;
  const size_t in_line = images.width * inputs, out_line = 2 * across * channels;
  const size_t in_plane = kMostPatches * inputs + kPlaneGap, out_plane = kMostPatches * channels + kPlaneGap;
  const PlaceProducts places(Products::floats, kMostPatches, 4 * inputs, channels, weights.packed.data(),
                             weights.bias.data());
  const size_t patches = images.count * down * across;
  threads = std::min(threads, patches);
  on_threads(threads, [&](size_t thread) {
    thread_local Aligned<float> scratch;  // Kept, so that no call has to clear a new one.
    scratch.resize(std::max(scratch.size(), kPlaces * (in_plane + out_plane)));
    float *transformed = scratch.data(), *products = transformed + kPlaces * in_plane;
    const size_t begin = patches * thread / threads, own = patches * (thread + 1) / threads - begin;
    for_each_block(own, patches_at_once(own, kMostPatches), [&](size_t first, size_t count) {
      run_widest(path, [&] {
        for (size_t i = 0, patch = begin + first; i < count; ++i, ++patch) {
          const size_t top = patch / across / down * images.height + patch / across % down * 2;
          const float* origin = images.first + top * in_line + patch % across * 2 * inputs;
          transform_inputs(origin, in_line, inputs, transformed + i * inputs, in_plane);
        }
      });
      for (size_t place = 0; place < kPlaces; ++place) {
        auto* to = reinterpret_cast<int32_t*>(products + place * out_plane);
        places.multiply(path, place, transformed + place * in_plane, count, to);
      }
      run_widest(path, [&] {
        for (size_t i = 0, patch = begin + first; i < count; ++i, ++patch) {
          float* to = sums + patch / across * 2 * out_line + patch % across * 2 * channels;
          transform_products(products + i * channels, out_plane, channels, to, out_line,
                             [](float sum) { return sum / 4; });
        }
      });
    });
  });
}

}  // namespace fxnn
