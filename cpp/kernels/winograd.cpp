#include "kernels/winograd.h"

#include <memory>

namespace fxnn {
namespace {

constexpr size_t kPlaces = 16;
// So many patches share one reading of the weights, and their products stay in the L2 cache.
constexpr size_t kMostPatches = 30;
// Between the planes of the 16 places, so that they do not all fall into the same sets of the cache.
constexpr size_t kGap = 32;

// What the tile's scratch memories hold. The first has the input's digits.
enum Scratch { kTransformed = 1, kProducts, kLines };

// B' d B, for each channel of one patch d.
void transform_inputs(const int16_t* __restrict patch, size_t line, size_t channels, int16_t* __restrict to,
                      size_t plane) {
  FXNN_INDEPENDENT for (size_t c = 0; c < channels; ++c) {
    int16_t rows[4][4];
    FXNN_UNROLLED for (size_t x = 0; x < 4; ++x) {
      const int16_t* d = patch + x * channels + c;
      rows[0][x] = d[0] - d[2 * line];
      rows[1][x] = d[line] + d[2 * line];
      rows[2][x] = d[2 * line] - d[line];
      rows[3][x] = d[line] - d[3 * line];
    }
    FXNN_UNROLLED for (size_t y = 0; y < 4; ++y) {
      int16_t* v = to + 4 * y * plane + c;
      v[0] = rows[y][0] - rows[y][2];
      v[plane] = rows[y][1] + rows[y][2];
      v[2 * plane] = rows[y][2] - rows[y][1];
      v[3 * plane] = rows[y][1] - rows[y][3];
    }
  }
}

// A' m A, for each channel of one patch's products m. Unsigned, since only the finished sums need fit.
void transform_products(const uint32_t* __restrict products, size_t plane, size_t channels, int32_t* __restrict to,
                        size_t line) {
  FXNN_INDEPENDENT for (size_t c = 0; c < channels; ++c) {
    uint32_t rows[2][4];
    FXNN_UNROLLED for (size_t x = 0; x < 4; ++x) {
      const uint32_t* m = products + x * plane + c;
      rows[0][x] = m[0] + m[4 * plane] + m[8 * plane];
      rows[1][x] = m[4 * plane] - m[8 * plane] - m[12 * plane];
    }
    // The weights were scaled by 4.
    FXNN_UNROLLED for (size_t y = 0; y < 2; ++y) {
      to[y * line + c] = static_cast<int32_t>(rows[y][0] + rows[y][1] + rows[y][2]) >> 2;
      to[y * line + channels + c] = static_cast<int32_t>(rows[y][1] - rows[y][2] - rows[y][3]) >> 2;
    }
  }
}

class Winograd {
 public:
  Winograd(Buffer from, Buffer to, WinogradPlan plan) : from_(from), to_(to), plan_(std::move(plan)) {
    for (size_t row = 0; row < kMostPatches; ++row) rows_.push_back(static_cast<int32_t>(2 * row * plan_.inputs));
    for (size_t input = 0; input < plan_.inputs; input += 2) taps_.push_back(static_cast<int32_t>(2 * input));
  }

  void run(Tile& tile) const {
    const auto* digits = reinterpret_cast<const int16_t*>(plan_.input.digits(tile, from_));
    const size_t in_plane = kMostPatches * plan_.inputs + kGap, out_plane = kMostPatches * plan_.channels + kGap;
    int16_t* transformed = tile.scratch<int16_t>(kTransformed, kPlaces * in_plane);
    int32_t* products = tile.scratch<int32_t>(kProducts, kPlaces * out_plane);
    const size_t patches = tile.samples * plan_.origins.size(), blocks = (patches + kMostPatches - 1) / kMostPatches;
    const size_t block = (patches + blocks * kWideRows - 1) / (blocks * kWideRows) * kWideRows;
    for_each_block(patches, block, [&](size_t first, size_t count) {
      run_widest(tile.path, [&] {
        for (size_t i = 0; i < count; ++i) {
          const size_t sample = (first + i) / plan_.origins.size(), patch = (first + i) % plan_.origins.size();
          const int16_t* origin = digits + sample * plan_.input.padded_size + plan_.origins[patch];
          transform_inputs(origin, plan_.line, plan_.inputs, transformed + i * plan_.inputs, in_plane);
        }
      });
      for (size_t place = 0; place < kPlaces; ++place) {
        multiply(tile.path, place, transformed + place * in_plane, count, products + place * out_plane);
      }
      for (size_t i = 0; i < count; ++i) finish(tile, first + i, products + i * plan_.channels, out_plane);
    });
  }

 private:
  void multiply(Path path, size_t place, const int16_t* inputs, size_t rows, int32_t* products) const {
    const Kernels& kernels = kernels_of(path);
    const size_t columns = kernels.most_vectors * kernels.lanes, panel_size = taps_.size() * columns;
    size_t panel = place * (plan_.starts.size() / kPlaces / columns);
    for_each_block(plan_.channels, columns, [&](size_t column, size_t used) {
      const int32_t* weights = plan_.packed.data() + panel * panel_size;
      // Large weights come from main memory, so the next panel's are fetched meanwhile.
      Upcoming next{reinterpret_cast<uintptr_t>(weights + panel_size),
                    4 * columns / std::max<size_t>(rows / kWideRows, 1)};
      kernels.multiply({.products = Products::words,
                        .lanes = Lanes::channels,
                        .vectors = kernels.most_vectors,
                        .input = reinterpret_cast<const char*>(inputs),
                        .rows = rows_.data(),
                        .row_count = rows,
                        .taps = taps_.data(),
                        .tap_count = taps_.size(),
                        .skipped_taps = 0,
                        .burst = 0,
                        .weights = weights,
                        .starts = plan_.starts.data() + panel++ * columns,
                        .carry_shift = 0,
                        .sums = products + column,
                        .stride = plan_.channels,
                        .channels = used,
                        .keeps_greater = false,
                        .upcoming = &next});
    });
  }

  // The patches of two lines are gathered, since a conversion writes past its end. An odd size leaves pixels over.
  void finish(Tile& tile, size_t patch, const int32_t* products, size_t plane) const {
    const size_t across = (plan_.width + 1) / 2, down = (plan_.height + 1) / 2, line = 2 * across * plan_.channels;
    int32_t* lines = tile.scratch<int32_t>(kLines, 2 * line);
    run_widest(tile.path, [&] {
      int32_t* to = lines + patch % across * 2 * plan_.channels;
      transform_products(reinterpret_cast<const uint32_t*>(products), plane, plan_.channels, to, line);
    });
    if ((patch + 1) % across) return;
    const size_t sample = patch / across / down, top = patch / across % down * 2, count = plan_.width * plan_.channels;
    for (size_t y = top; y < std::min(top + 2, plan_.height); ++y, lines += line) {
      const Codes results = tile[to_].from(sample * to_.size + y * count);
      if (plan_.converter) {
        (*plan_.converter)(tile.path, {lines, Type::i32}, {}, results, count);
      } else {
        std::copy_n(lines, count, results.as<int32_t>());
      }
    }
  }

  Buffer from_, to_;
  WinogradPlan plan_;
  std::vector<int32_t> rows_, taps_;
};

}  // namespace

Step winograd(Buffer from, Buffer to, WinogradPlan plan) {
  const auto shared = std::make_shared<const Winograd>(from, to, std::move(plan));
  return {[shared](Tile& tile) { shared->run(tile); }};
}

}  // namespace fxnn
