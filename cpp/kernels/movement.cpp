#include "kernels/steps.h"

namespace fxnn {

Step rearrange(Buffer from, Buffer to, std::vector<int32_t> sources, size_t run) {
  return visit_storage(to.type, [&]<class T>(T) -> Step {
    return {[=](Tile& tile) {
      T* out = tile[to].as<T>();
      for (size_t sample = 0; sample < tile.samples; ++sample) {
        const T* x = tile[from].as<T>() + sample * from.size;
        for (int32_t source : sources) {
          for (size_t i = 0; i < run; ++i) *out++ = source < 0 ? T{0} : x[source + i];
        }
      }
    }};
  });
}

Step concatenate(std::vector<Buffer> from, Buffer to, size_t rows) {
  return {[=](Tile& tile) {
    size_t column = 0;
    for (const Buffer& part : from) {
      visit_storage(to.type, [&]<class T>(T) {
        const T* x = load(tile.path, tile[part], tile.count(part), tile.scratch<T>(0, tile.count(part)));
        const size_t run = part.size / rows;
        for (size_t row = 0; row < tile.samples * rows; ++row) {
          std::copy_n(x + row * run, run, tile[to].as<T>() + row * (to.size / rows) + column);
        }
        column += run;
      });
    }
  }};
}

Step slice(Buffer from, Buffer to, size_t channels, size_t start, size_t stop) {
  return {[=](Tile& tile) {
    const size_t width = stop - start;
    copy_rows(tile.path, tile[from].from(start), channels, tile[to], width, tile.count(to) / width, width);
  }};
}

Step embed(Buffer from, Buffer to, const std::vector<int64_t>& table, size_t channels) {
  return visit_storage(to.type, [&]<class T>(T) -> Step {
    return {[=, rows = std::vector<T>(table.begin(), table.end())](Tile& tile) {
      const size_t count = tile.count(from);
      const int64_t* tokens = load(tile.path, tile[from], count, tile.scratch<int64_t>(0, count));
      for (size_t i = 0; i < count; ++i) {
        std::copy_n(rows.data() + tokens[i] * channels, channels, tile[to].as<T>() + i * channels);
      }
    }};
  });
}

}  // namespace fxnn
