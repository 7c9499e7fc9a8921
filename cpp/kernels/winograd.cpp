#include "kernels/winograd.h"

#include <memory>

#include "kernels/winograd_steps.h"

namespace fxnn {
namespace {

constexpr size_t kMostPatches = 30;  // Their products stay in the L2 cache.

// What the tile's scratch memories hold. The first has the input's digits.
enum Scratch { kTransformed = 1, kProducts, kLines };

class Winograd {
 public:
  Winograd(Buffer from, Buffer to, WinogradPlan plan)
      : from_(from),
        to_(to),
        plan_(std::move(plan)),
        places_(Products::words, kMostPatches, 2 * plan_.inputs, plan_.channels, plan_.packed.data(),
                plan_.starts.data()) {}

  void run(Tile& tile) const {
    const auto* digits = reinterpret_cast<const int16_t*>(plan_.input.digits(tile, from_));
    const size_t in_plane = kMostPatches * plan_.inputs + kPlaneGap,
                 out_plane = kMostPatches * plan_.channels + kPlaneGap;
    int16_t* transformed = tile.scratch<int16_t>(kTransformed, kPlaces * in_plane);
    int32_t* products = tile.scratch<int32_t>(kProducts, kPlaces * out_plane);
    const size_t patches = tile.samples * plan_.origins.size();
    for_each_block(patches, patches_at_once(patches, kMostPatches), [&](size_t first, size_t count) {
      run_widest(tile.path, [&] {
        for (size_t i = 0; i < count; ++i) {
          const size_t sample = (first + i) / plan_.origins.size(), patch = (first + i) % plan_.origins.size();
          const int16_t* origin = digits + sample * plan_.input.padded_size + plan_.origins[patch];
          transform_inputs(origin, plan_.line, plan_.inputs, transformed + i * plan_.inputs, in_plane);
        }
      });
      for (size_t place = 0; place < kPlaces; ++place) {
        places_.multiply(tile.path, place, transformed + place * in_plane, count, products + place * out_plane);
      }
      for (size_t i = 0; i < count; ++i) finish(tile, first + i, products + i * plan_.channels, out_plane);
    });
  }

 private:
  // The patches of two lines are gathered, since a conversion writes past its end. An odd size leaves pixels over.
  void finish(Tile& tile, size_t patch, const int32_t* products, size_t plane) const {
    const size_t across = (plan_.width + 1) / 2, down = (plan_.height + 1) / 2, line = 2 * across * plan_.channels;
    int32_t* lines = tile.scratch<int32_t>(kLines, 2 * line);
    run_widest(tile.path, [&] {
      int32_t* to = lines + patch % across * 2 * plan_.channels;
      // Unsigned, since only the finished sums need fit.
      transform_products(reinterpret_cast<const uint32_t*>(products), plane, plan_.channels, to, line,
                         [](uint32_t sum) { return static_cast<int32_t>(sum) >> 2; });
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
  PlaceProducts places_;
};

}  // namespace

Step winograd(Buffer from, Buffer to, WinogradPlan plan) {
  const auto shared = std::make_shared<const Winograd>(from, to, std::move(plan));
  return {[shared](Tile& tile) { shared->run(tile); }};
}

}  // namespace fxnn
