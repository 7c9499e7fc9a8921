// The three steps of Winograd's F(2 x 2, 3 x 3), for integers and for floats.
#pragma once

#include "vectors/kernels.h"

namespace fxnn {

// A patch is 4 x 4 pixels of input, which give 2 x 2 of the result. Each of its places has a plane of its own.
constexpr size_t kPlaces = 16;
// Between the planes, so that they do not all fall into the same sets of the cache.
constexpr size_t kPlaneGap = 32;

// So many patches share one reading of the weights: about equal shares, each in whole blocks of the kernel's rows.
inline size_t patches_at_once(size_t patches, size_t most) {
  const size_t blocks = (patches + most - 1) / most;
  return (patches + blocks * kWideRows - 1) / (blocks * kWideRows) * kWideRows;
}

// B' d B, for each channel of one patch d.
template <class T>
void transform_inputs(const T* __restrict patch, size_t line, size_t channels, T* __restrict to, size_t plane) {
  FXNN_INDEPENDENT for (size_t c = 0; c < channels; ++c) {
    T rows[4][4];
    FXNN_UNROLLED for (size_t x = 0; x < 4; ++x) {
      const T* d = patch + x * channels + c;
      rows[0][x] = d[0] - d[2 * line];
      rows[1][x] = d[line] + d[2 * line];
      rows[2][x] = d[2 * line] - d[line];
      rows[3][x] = d[line] - d[3 * line];
    }
    FXNN_UNROLLED for (size_t y = 0; y < 4; ++y) {
      T* v = to + 4 * y * plane + c;
      v[0] = rows[y][0] - rows[y][2];
      v[plane] = rows[y][1] + rows[y][2];
      v[2 * plane] = rows[y][2] - rows[y][1];
      v[3 * plane] = rows[y][1] - rows[y][3];
    }
  }
}

// A' m A, for each channel of one patch's products m. The weights were scaled by 4, which `quarter` undoes.
template <class T, class Sum, class Quarter>
void transform_products(const T* __restrict products, size_t plane, size_t channels, Sum* __restrict to, size_t line,
                        Quarter quarter) {
  FXNN_INDEPENDENT for (size_t c = 0; c < channels; ++c) {
    T rows[2][4];
    FXNN_UNROLLED for (size_t x = 0; x < 4; ++x) {
      const T* m = products + x * plane + c;
      rows[0][x] = m[0] + m[4 * plane] + m[8 * plane];
      rows[1][x] = m[4 * plane] - m[8 * plane] - m[12 * plane];
    }
    FXNN_UNROLLED for (size_t y = 0; y < 2; ++y) {
      to[y * line + c] = quarter(rows[y][0] + rows[y][1] + rows[y][2]);
      to[y * line + channels + c] = quarter(rows[y][1] - rows[y][2] - rows[y][3]);
    }
  }
}

// Multiplies the transformed patches by the transformed weights, one place at a time.
class PlaceProducts {
 public:
  // `packed` is [place][panel][tap][vector][lane], and `starts` [place][panel][vector][lane].
  PlaceProducts(Products kind, size_t most_rows, size_t row_bytes, size_t channels, const int32_t* packed,
                const int32_t* starts)
      : kind_(kind), channels_(channels), packed_(packed), starts_(starts) {
    for (size_t row = 0; row < most_rows; ++row) rows_.push_back(static_cast<int32_t>(row * row_bytes));
    for (size_t byte = 0; byte < row_bytes; byte += 4) taps_.push_back(static_cast<int32_t>(byte));
  }

  void multiply(Path path, size_t place, const void* inputs, size_t row_count, int32_t* products) const {
    const Kernels& kernels = kernels_of(path);
    const size_t columns = kernels.most_vectors * kernels.lanes, panel_size = taps_.size() * columns;
    size_t panel = place * ((channels_ + columns - 1) / columns);
    for_each_block(channels_, columns, [&](size_t column, size_t used) {
      const int32_t* weights = packed_ + panel * panel_size;
      // Large weights come from main memory, so the next panel's are fetched meanwhile.
      Upcoming next{reinterpret_cast<uintptr_t>(weights + panel_size),
                    4 * columns / std::max<size_t>(row_count / kWideRows, 1)};
      kernels.multiply({.products = kind_,
                        .lanes = Lanes::channels,
                        .vectors = kernels.most_vectors,
                        .input = static_cast<const char*>(inputs),
                        .rows = rows_.data(),
                        .row_count = row_count,
                        .taps = taps_.data(),
                        .tap_count = taps_.size(),
                        .weights = weights,
                        .starts = starts_ + panel++ * columns,
                        .sums = products + column,
                        .stride = channels_,
                        .channels = used,
                        .upcoming = &next});
    });
  }

 private:
  Products kind_;
  size_t channels_;
  const int32_t *packed_, *starts_;
  std::vector<int32_t> rows_, taps_;
};

}  // namespace fxnn
