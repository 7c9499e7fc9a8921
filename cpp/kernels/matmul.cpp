// Products of two tensors. Those of 16-bit codes use the dot's kernel, with the right matrix as its weights.
#include "kernels/steps.h"
#include "vectors/kernels.h"

namespace fxnn {
namespace {

struct Sizes {
  size_t rows, columns, depth;
};

// Rows of the right matrix become a panel's weights: [tap][lane][word].
void pack(const int16_t* right, size_t columns, size_t depth, size_t lanes, int16_t* weights) {
  for (size_t column = 0; column < columns; ++column) {
    const int16_t* row = right + column * depth;
    for (size_t i = 0; i + 1 < depth; i += 2) std::copy_n(row + i, 2, weights + i * lanes + 2 * column);
    if (depth % 2) weights[(depth - 1) * lanes + 2 * column] = row[depth - 1];
  }
}

Step in_panels(Buffer left, Buffer right, Buffer to, Sizes n) {
  const std::vector<int32_t> zeros(kOverrun);  // No panel has more lanes.
  std::vector<int32_t> rows, taps;             // In bytes, of which a code has two.
  for (size_t row = 0; row < n.rows; ++row) rows.push_back(static_cast<int32_t>(2 * row * n.depth));
  for (size_t i = 0; i < n.depth; i += 2) taps.push_back(static_cast<int32_t>(2 * i));
  return {[=](Tile& tile) {
    const Kernels& kernels = kernels_of(tile.path);
    const size_t vectors = n.columns > kernels.lanes ? 2 : 1, lanes = vectors * kernels.lanes;
    int16_t* weights = tile.scratch<int16_t>(0, 2 * taps.size() * lanes);
    // At an odd depth, the last tap reads a word of the next row, whose weight stays zero.
    std::fill_n(weights, 2 * taps.size() * lanes, 0);
    for (size_t pair = 0; pair < tile.count(to) / (n.rows * n.columns); ++pair) {
      for_each_block(n.columns, lanes, [&](size_t column, size_t used) {
        pack(tile[right].as<int16_t>() + (pair * n.columns + column) * n.depth, used, n.depth, lanes, weights);
        kernels.multiply({.products = Products::words,
                          .lanes = Lanes::channels,
                          .vectors = vectors,
                          .input = tile[left].from(pair * n.rows * n.depth).as<char>(),
                          .rows = rows.data(),
                          .row_count = n.rows,
                          .taps = taps.data(),
                          .tap_count = taps.size(),
                          .weights = reinterpret_cast<const int32_t*>(weights),
                          .starts = zeros.data(),
                          .sums = tile[to].as<int32_t>() + pair * n.rows * n.columns + column,
                          .stride = n.columns,
                          .channels = used});
      });
    }
  }};
}

template <class T>
Step one_by_one(Buffer left, Buffer right, Buffer to, Sizes n) {
  return {[=](Tile& tile) {
    const T* a = load(tile.path, tile[left], tile.count(left), tile.scratch<T>(0, tile.count(left)));
    const T* b = load(tile.path, tile[right], tile.count(right), tile.scratch<T>(1, tile.count(right)));
    run_on(tile.path, [&] {
      T* out = tile[to].as<T>();
      for (size_t row = 0; row < tile.count(left) / n.depth; ++row) {
        for (size_t column = 0; column < n.columns; ++column) {
          const T *x = a + row * n.depth, *y = b + (row / n.rows * n.columns + column) * n.depth;
          T sum = 0;
          for (size_t i = 0; i < n.depth; ++i) sum = static_cast<T>(sum + x[i] * y[i]);
          *out++ = sum;
        }
      }
    });
  }};
}

}  // namespace

Step matmul(Buffer left, Buffer right, Buffer to, size_t rows, size_t columns, size_t depth) {
  const Sizes sizes{rows, columns, depth};
  if (left.type == Type::i16 && right.type == Type::i16 && to.type == Type::i32)
    return in_panels(left, right, to, sizes);
  return visit_storage(to.type, [&]<class T>(T) { return one_by_one<T>(left, right, to, sizes); });
}

}  // namespace fxnn
