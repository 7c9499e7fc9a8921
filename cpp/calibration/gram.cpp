// The Gram matrix of byte codes. Its sums are exact, and integers multiply faster than floats.
#include "calibration/calibration.h"
#include "core/threads.h"
#include "vectors/kernels.h"

namespace fxnn {
namespace {

constexpr size_t kTaps = 256;  // Of one chunk of rows, whose panels then stay in cache.

class Gram {
 public:
  Gram(Path path, ByteColumns columns)
      : path_(path),
        kernels_(kernels_of(path)),
        columns_(columns),
        has_bytes_(kernels_.bytes == Bytes::unsigned_inputs),
        width_(kernels_.lanes * kernels_.most_vectors),
        panels_((columns.count + width_ - 1) / width_) {}

  // For each panel, the products of its columns with all up to its own, as [column][column of the panel].
  using Sums = std::vector<Aligned<int32_t>>;

  // Threads take the panels in turn, since later ones have more work.
  void add_panels(size_t first_panel, size_t every, Sums& sums) const {
    Aligned<int32_t> packed(panels_ * kTaps * width_), weights(kTaps * width_), part(panels_ * width_ * width_);
    const std::vector<int32_t> zeros(width_);
    std::vector<int32_t> origins, taps;  // In bytes of `packed`.
    for (size_t i = 0; i < columns_.count; ++i) origins.push_back(bytes_to(i / width_ * kTaps * width_ + i % width_));
    for (size_t tap = 0; tap < kTaps; ++tap) taps.push_back(bytes_to(tap * width_));

    for_each_block(columns_.rows, kTaps * rows_a_tap(), [&](size_t row, size_t rows) {
      const size_t tap_count = has_bytes_ ? pack<4>(row, rows, packed.data()) : pack<2>(row, rows, packed.data());
      for (size_t panel = first_panel; panel < panels_; panel += every) {
        const size_t count = std::min((panel + 1) * width_, columns_.count);
        sums[panel].resize(count * width_);
        // The kernel's weights are signed, so bytes lose 128, which centring takes off again.
        const int32_t flip = has_bytes_ ? static_cast<int32_t>(0x80808080) : 0;
        std::transform(&packed[panel * weights.size()], &packed[panel * weights.size()] + weights.size(),
                       weights.begin(), [flip](int32_t tap) { return tap ^ flip; });
        kernels_.multiply({.products = has_bytes_ ? Products::bytes : Products::words,
                           .lanes = Lanes::channels,
                           .vectors = kernels_.most_vectors,
                           .input = reinterpret_cast<const char*>(packed.data()),
                           .rows = origins.data(),
                           .row_count = count,
                           .taps = taps.data(),
                           .tap_count = tap_count,
                           .weights = weights.data(),
                           .starts = zeros.data(),
                           .sums = part.data(),
                           .stride = width_,
                           .channels = width_});
        std::transform(sums[panel].begin(), sums[panel].end(), part.begin(), sums[panel].begin(), std::plus());
      }
    });
  }

  void write_centred(const Sums& sums, double scale, float* gram) const {
    const size_t count = columns_.count;
    const std::vector<int32_t> totals = column_totals();
    std::vector<double> means;  // Of what the kernel had as weights.
    for (double total : totals) means.push_back(total / static_cast<double>(columns_.rows) - (has_bytes_ ? 128 : 0));
    for (size_t panel = 0; panel < panels_; ++panel) {
      const size_t first = panel * width_, end = std::min(first + width_, count);
      for (size_t i = 0; i < end; ++i) {
        for (size_t j = std::max(first, i); j < end; ++j) {
          const double centred = sums[panel][i * width_ + j - first] - totals[i] * means[j];
          gram[i * count + j] = gram[j * count + i] = static_cast<float>(centred * scale);
        }
      }
    }
  }

  size_t panels() const { return panels_; }

 private:
  static int32_t bytes_to(size_t index) { return static_cast<int32_t>(4 * index); }
  size_t rows_a_tap() const { return has_bytes_ ? 4 : 2; }

  // As [panel][tap][column], where a tap holds one column's codes from a few rows. Returns the number of taps.
  template <size_t kRows>
  size_t pack(size_t first_row, size_t rows, int32_t* packed) const {
    const std::vector<uint8_t> zeros(columns_.count);
    for_each_block(rows, kRows, [&](size_t row, size_t used) {
      const uint8_t* lines[kRows];
      for (size_t i = 0; i < kRows; ++i) {
        lines[i] = i < used ? columns_.first + (first_row + row + i) * columns_.count : zeros.data();
      }
      run_on(path_, [&] {
        for_each_block(columns_.count, width_, [&](size_t column, size_t count) {
          int32_t* to = packed + column * kTaps + row / kRows * width_;
          FXNN_INDEPENDENT for (size_t j = 0; j < count; ++j) {
            uint32_t tap = 0;
            for (size_t i = 0; i < kRows; ++i) tap |= uint32_t{lines[i][column + j]} << (32 / kRows * i);
            to[j] = static_cast<int32_t>(tap);
          }
        });
      });
    });
    return (rows + kRows - 1) / kRows;
  }

  std::vector<int32_t> column_totals() const {
    std::vector<int32_t> totals(columns_.count);
    run_on(path_, [columns = columns_, to = totals.data()] {
      for (size_t row = 0; row < columns.rows; ++row) {
        const uint8_t* line = columns.first + row * columns.count;
        FXNN_INDEPENDENT for (size_t j = 0; j < columns.count; ++j) to[j] += line[j];
      }
    });
    return totals;
  }

  Path path_;
  const Kernels& kernels_;
  ByteColumns columns_;
  bool has_bytes_;
  size_t width_, panels_;
};

}  // namespace

void centred_gram(Path path, size_t threads, ByteColumns columns, double scale, float* gram) {
  const Gram work(path, columns);
  Gram::Sums sums(work.panels());
  threads = std::min(threads, work.panels());
  on_threads(threads, [&](size_t thread) { work.add_panels(thread, threads, sums); });
  work.write_centred(sums, scale, gram);
}

}  // namespace fxnn
