#include "kernels/steps.h"

namespace fxnn {
namespace {

// The result's buffer is wide enough for every intermediate value of these steps.
template <class Make>
Step in_type_of(Buffer to, Make&& make) {
  return visit_storage(to.type, [&](auto type) -> Step { return {make(type)}; });
}

template <class T>
const T* load_block(Tile& tile, const Buffer& buffer, size_t start, size_t length, size_t scratch = 0) {
  return load(tile.path, tile[buffer].from(start), length, tile.scratch<T>(scratch, length));
}

}  // namespace

Step requantize(Buffer from, Buffer to, const Rescaling& rescaling) {
  return visit_working_type(rescaling.working_bits(), [&](auto type) -> Step {
    return {[=, requantizer = Requantizer<decltype(type)>(rescaling)](Tile& tile) {
      requantizer(tile.path, tile[from], tile[to], tile.count(to));
    }};
  });
}

Step add(std::vector<Buffer> from, Buffer to, std::vector<int> shifts, std::vector<int> signs) {
  return in_type_of(to, [&]<class T>(T) {
    return [=](Tile& tile) {
      for_each_block(tile.count(to), 4 * kBlock, [&](size_t start, size_t length) {
        T* sums = tile[to].as<T>() + start;
        std::fill_n(sums, length, T{0});
        for (size_t term = 0; term < from.size(); ++term) {
          const T* x = load_block<T>(tile, from[term], start, length);
          const T factor = static_cast<T>(T(signs[term]) << shifts[term]);
          run_on(tile.path, [=] {
            for (size_t i = 0; i < length; ++i) sums[i] = static_cast<T>(sums[i] + x[i] * factor);
          });
        }
      });
    };
  });
}

Step multiply(Buffer left, Buffer right, Buffer to) {
  return in_type_of(to, [&]<class T>(T) {
    return [=](Tile& tile) {
      for_each_block(tile.count(to), kBlock, [&](size_t start, size_t length) {
        const T* a = load_block<T>(tile, left, start, length, 0);
        const T* b = load_block<T>(tile, right, start, length, 1);
        run_on(tile.path, [=, products = tile[to].as<T>() + start] {
          for (size_t i = 0; i < length; ++i) products[i] = static_cast<T>(a[i] * b[i]);
        });
      });
    };
  });
}

Step mask(Buffer from, Buffer to, const std::vector<int64_t>& masks) {
  return in_type_of(to, [&]<class T>(T) {
    return [=, block = repeat_to_block<T>(masks)](Tile& tile) {
      for_each_block(tile.count(to), block.size(), [&](size_t start, size_t length) {
        const T* x = load_block<T>(tile, from, start, length);
        run_on(tile.path, [=, kept = block.data(), out = tile[to].as<T>() + start] {
          for (size_t i = 0; i < length; ++i) out[i] = static_cast<T>(x[i] & kept[i]);
        });
      });
    };
  });
}

Step rectify(Buffer from, Buffer to, const std::vector<int64_t>& slopes, int shift, int64_t threshold, int64_t cap) {
  return in_type_of(to, [&]<class T>(T) {
    return [=, block = repeat_to_block<T>(slopes)](Tile& tile) {
      for_each_block(tile.count(to), block.size(), [&](size_t start, size_t length) {
        const T* x = load_block<T>(tile, from, start, length);
        run_on(tile.path, [=, slope = block.data(), out = tile[to].as<T>() + start] {
          const T knee = static_cast<T>(threshold), top = static_cast<T>(cap);
          for (size_t i = 0; i < length; ++i) {
            out[i] = static_cast<T>(x[i] > knee ? std::min(x[i], top) << shift : slope[i] * (x[i] - knee));
          }
        });
      });
    };
  });
}

Step lookup(Buffer from, Buffer to, std::vector<int64_t> table, int32_t first_code) {
  return in_type_of(to, [&]<class T>(T) {
    return [=, entries = std::vector<T>(table.begin(), table.end())](Tile& tile) {
      for_each_block(tile.count(to), kBlock, [&](size_t start, size_t length) {
        const int32_t* x = load_block<int32_t>(tile, from, start, length);
        T* out = tile[to].as<T>() + start;
        for (size_t i = 0; i < length; ++i) out[i] = entries[x[i] - first_code];
      });
    };
  });
}

}  // namespace fxnn
