// The steps of a sound front end.
#include <bit>

#include "kernels/steps.h"

namespace fxnn {
namespace {

int64_t rounded(int64_t sum, int bits) { return (sum + (int64_t{1} << bits >> 1)) >> bits; }

// Frames lie side by side, so that the innermost loops run over them and vectorize at every stage.
constexpr size_t kFrames = 16;
using Words = int32_t[kFrames];

// Joins `radix` transforms of `done` words into one, for all such groups.
void join(Path path, const SpectrumPlan& plan, size_t radix, size_t done, const Words* from, Words* to) {
  const size_t turn = plan.cosines.size(), joined = done * radix, spread = plan.length / radix;
  const int32_t* cosines = plan.cosines.data();
  const int bits = plan.coefficient_bits;
  run_on(path, [=] {
    for (size_t k = 0; k < joined; ++k) {
      const size_t ahead = k % done, behind = (done - ahead) % done, step = k * (turn / joined);
      for (size_t first = 0; first < spread; first += done) {
        int64_t sums[kFrames];
        for (size_t i = 0; i < kFrames; ++i) sums[i] = int64_t{from[first + ahead][i]} * cosines[0];
        for (size_t part = 1, angle = 0; part < radix; ++part) {
          angle += step - (angle + step < turn ? 0 : turn);
          const int64_t cosine = cosines[angle], sine = cosines[angle - turn / 4 + (angle < turn / 4 ? turn : 0)];
          const Words &a = from[part * spread + first + ahead], &b = from[part * spread + first + behind];
          for (size_t i = 0; i < kFrames; ++i) sums[i] += a[i] * cosine + b[i] * sine;
        }
        for (size_t i = 0; i < kFrames; ++i) to[first * radix + k][i] = static_cast<int32_t>(rounded(sums[i], bits));
      }
    }
  });
}

void transform(Tile& tile, const SpectrumPlan& plan, Codes from, Codes to, size_t frames) {
  const size_t size = plan.window.size(), bins = plan.length / 2 + 1;
  const int64_t* x = load(tile.path, from, frames * size, tile.scratch<int64_t>(0, frames * size));
  Words *words = tile.scratch<Words>(1, plan.length), *next = tile.scratch<Words>(2, plan.length);
  for (size_t n = 0; n < plan.length; ++n) {
    for (size_t i = 0; i < kFrames; ++i) {
      const int64_t product = n < size && i < frames ? (x[i * size + n] << plan.guard_bits) * plan.window[n] : 0;
      words[n][i] = static_cast<int32_t>(rounded(product, plan.coefficient_bits));
    }
  }
  size_t done = 1;
  for (size_t radix : plan.radices) {
    join(tile.path, plan, radix, done, words, next);
    std::swap(words, next);
    done *= radix;
  }
  int64_t* results = tile.scratch<int64_t>(3, 2 * frames * bins);
  size_t count = 0;
  for (size_t i = 0; i < frames; ++i) {
    for (size_t k = 0; k < bins; ++k) {
      const int64_t ahead = words[k][i], behind = words[k ? plan.length - k : 0][i];
      if (plan.gives_power) {
        results[count++] = rounded(ahead * ahead + behind * behind, plan.dropped_bits);
      } else {
        results[count++] = rounded(behind + ahead, plan.dropped_bits);
        results[count++] = rounded(behind - ahead, plan.dropped_bits);
      }
    }
  }
  store(tile.path, results, count, to);
}

}  // namespace

Step spectrum(Buffer from, Buffer to, SpectrumPlan plan) {
  const size_t size = plan.window.size(), results = to.size / (from.size / size);
  return {[=](Tile& tile) {
    for_each_block(tile.count(from) / size, kFrames, [&](size_t first, size_t frames) {
      transform(tile, plan, tile[from].from(first * size), tile[to].from(first * results), frames);
    });
  }};
}

Step compress(Buffer from, Buffer to, int mantissa_bits) {
  return {[=](Tile& tile) {
    for_each_block(tile.count(to), kBlock, [&](size_t start, size_t length) {
      const int64_t* x = load(tile.path, tile[from].from(start), length, tile.scratch<int64_t>(0, length));
      int64_t* results = tile.scratch<int64_t>(1, length);
      for (size_t i = 0; i < length; ++i) {
        const auto exponent = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(x[i]) >> (mantissa_bits + 1)));
        results[i] = (exponent << mantissa_bits) + (x[i] >> exponent);
      }
      store(tile.path, results, length, tile[to].from(start));
    });
  }};
}

}  // namespace fxnn
