// The steps that remember earlier steps of a sequence.
#include <utility>

#include "kernels/steps.h"

namespace fxnn {
namespace {

struct Scan {
  std::vector<Step> body;
  size_t steps;
  std::vector<Stepped> feeds;
  std::vector<Carry> carries;
  std::vector<Stepped> results;

  // Runs one step of every sample, or in a stream of the one signal.
  void advance(Tile& tile, size_t step) const {
    for (const auto& [all, one] : feeds) {
      copy_rows(tile.path, tile[all].from(step * one.size), all.size, tile[one], one.size, tile.samples, one.size);
    }
    for (const Step& each : body) each.run(tile);
    for (const auto& [all, one] : results) {
      copy_rows(tile.path, tile[one], one.size, tile[all].from(step * one.size), all.size, tile.samples, one.size);
    }
    for (const Carry& carry : carries) {
      copy_rows(tile.path, tile[carry.next], 0, tile[carry.state], 0, 1, tile.count(carry.state));
    }
  }

  void run_samples(Tile& tile) const {
    for (const Carry& carry : carries) {
      visit_storage(carry.state.type, [&]<class T>(T) {
        std::fill_n(tile[carry.state].as<T>(), tile.count(carry.state), static_cast<T>(carry.initial));
      });
    }
    for (size_t step = 0; step < steps; ++step) advance(tile, step);
  }

  // The tile's samples follow each other in time, so the body sees one long sample.
  void run_stream(Tile& tile) const {
    const size_t blocks = std::exchange(tile.samples, 1);
    for (const Carry& carry : carries) store(tile.path, tile.kept + carry.place, carry.state.size, tile[carry.state]);
    for (size_t step = 0; step < blocks * steps; ++step) advance(tile, step);
    for (const Carry& carry : carries) {
      copy_rows(tile.path, tile[carry.state], 0, {tile.kept + carry.place, Type::i64}, 0, 1, carry.state.size);
    }
    tile.samples = blocks;
  }
};

}  // namespace

Step scan(std::vector<Step> body, size_t steps, std::vector<Stepped> feeds, std::vector<Carry> carries,
          std::vector<Stepped> results, bool restarts) {
  Scan whole{std::move(body), steps, std::move(feeds), std::move(carries), std::move(results)};
  return {[loop = std::move(whole), restarts](Tile& tile) {
    if (tile.kept && !restarts) return loop.run_stream(tile);
    loop.run_samples(tile);
  }};
}

Step history(Buffer from, Buffer to, size_t steps, size_t taps, size_t dilation, size_t stride, size_t phase,
             size_t place, bool by_step) {
  const size_t width = from.size / steps, length = (taps - 1) * dilation + 1;
  const size_t channel_stride = by_step ? 1 : taps, tap_stride = by_step ? width : 1;
  return visit_storage(to.type, [&]<class T>(T) -> Step {
    return {[=](Tile& tile) {
      int64_t& newest = tile.kept[place];
      int64_t* ring = tile.kept + place + 1;
      const T* x = tile[from].as<T>();
      T* out = tile[to].as<T>();
      for (size_t step = 0; step < tile.samples * steps; ++step, x += width) {
        newest = (newest + 1) % static_cast<int64_t>(length);
        cast(tile.path, x, ring + newest * width, width);
        if (step % stride != phase) continue;
        for (size_t tap = 0; tap < taps; ++tap) {
          const int64_t* old = ring + (newest + 1 + tap * dilation) % length * width;
          for (size_t i = 0; i < width; ++i) out[i * channel_stride + tap * tap_stride] = static_cast<T>(old[i]);
        }
        out += width * taps;
      }
    }};
  });
}

}  // namespace fxnn
