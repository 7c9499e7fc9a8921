#include "kernels/dot.h"

#include <bit>
#include <memory>
#include <utility>

namespace fxnn {
namespace {

// A multiple of every kernel's row count, and few enough for their inputs and sums to stay in cache.
constexpr size_t kRowBlock = 48;
constexpr size_t kDepthwiseBlock = 4096;  // In results.
constexpr size_t kSlidingRows = 8;        // Each block interleaves two lines more than it has.

// What the tile's scratch memories hold. The first has the input's digits.
enum Scratch { kKernelSums = 1, kPlaceSums, kLimbSums };

// The same words in half the memory, or nothing if one of them needs more than a byte.
Aligned<int32_t> as_bytes(const Aligned<int32_t>& words) {
  Aligned<int32_t> packed((words.size() + 1) / 2);
  auto* bytes = reinterpret_cast<int8_t*>(packed.data());
  for (size_t i = 0; i < 2 * words.size(); ++i) {
    const auto weight = read<int16_t>(reinterpret_cast<const char*>(words.data()) + 2 * i);
    if (!std::in_range<int8_t>(weight)) return {};
    bytes[i] = static_cast<int8_t>(weight);
  }
  return packed;
}

class Dot {
 public:
  Dot(Buffer from, Buffer to, DotPlan plan, size_t tile_samples)
      : from_(from), to_(to), plan_(std::move(plan)), channels_(plan_.weights.channels) {
    // The rows of each place in a pool's window lie together, so that one call of the kernel takes them.
    for (size_t place = 0; place < plan_.pool; ++place) {
      for (size_t sample = 0; sample < tile_samples; ++sample) {
        for (size_t position = place; position < plan_.origins.size(); position += plan_.pool) {
          rows_.push_back(static_cast<int32_t>(sample * plan_.input.sample_bytes()) + plan_.origins[position]);
        }
      }
    }
    const DotWeights& w = plan_.weights;
    const bool has_whole_panels =
        w.lanes == Lanes::channels && w.vectors == 4 && w.starts.size() == channels_ * w.passes();
    if (plan_.converter && has_whole_panels && plan_.pool == 1 && to_.type == Type::u8) {
      rectifier_ = plan_.converter->as_rectifier();
    }
    limb_size_ = w.packed.size() / (plan_.parts ? plan_.parts->limbs : 1);
    const bool is_dense = plan_.origins.size() == 1 && w.groups == 1 && w.lanes == Lanes::channels;
    if (is_dense && w.products == Products::words && !plan_.parts && !w.carry_shift) byte_weights_ = as_bytes(w.packed);
  }

  void run(Tile& tile) const {
    const char* digits = plan_.input.digits(tile, from_);
    // The first dot with the widest panels fetches the next tile's input, which encoding would otherwise wait for.
    const DotWeights& w = plan_.weights;
    const bool fetches = w.lanes == Lanes::channels && w.vectors == kernels_of(tile.path).most_vectors;
    const std::span<const char> next_input = fetches ? std::exchange(tile.next_input, {}) : std::span<const char>();
    Upcoming upcoming{reinterpret_cast<uintptr_t>(next_input.data()), 0};
    if (!next_input.empty()) upcoming.step = next_input.size() / inner_loop_turns(tile) + 1;
    const size_t all_rows = tile.samples * plan_.origins.size() / plan_.pool;
    for_each_block(all_rows, block_rows(all_rows), [&](size_t row, size_t count) {
      const Rows rows{digits, row, count, next_input.empty() ? nullptr : &upcoming};
      const Codes results = tile[to_].from(row * channels_);
      if (!plan_.parts) {
        sum_at_once(tile, rows, results);
      } else if (to_.type == Type::i64) {
        pool_in_parts(tile, rows, results.as<int64_t>());
      } else {
        pool_in_parts(tile, rows, results.as<int128>());
      }
    });
  }

 private:
  struct Rows {
    const char* digits;
    size_t first, count;
    Upcoming* upcoming;
  };

  bool is_depthwise() const { return plan_.weights.lanes == Lanes::depthwise || plan_.weights.lanes == Lanes::sliding; }
  size_t offsets_a_tap() const { return is_depthwise() ? 4 / plan_.input.digit_bytes : 1; }
  size_t tap_count() const { return plan_.taps.size() / offsets_a_tap(); }

  // A few rows that are left over join the blocks before them, since every block reads all weights.
  size_t block_rows(size_t rows) const {
    if (plan_.weights.lanes == Lanes::sliding) return std::max(kDepthwiseBlock / channels_, kSlidingRows);
    if (is_depthwise()) return std::max<size_t>(kDepthwiseBlock / channels_, 1);
    const size_t usual = kRowBlock * std::max<size_t>(64 / channels_, 1), blocks = std::max<size_t>(rows / usual, 1);
    return rows % usual > usual / 2 ? usual : (rows + blocks * kWideRows - 1) / (blocks * kWideRows) * kWideRows;
  }

  // How often the widest kernel would go round its inner loop.
  size_t inner_loop_turns(const Tile& tile) const {
    const Kernels& kernels = kernels_of(tile.path);
    const size_t rows = tile.samples * plan_.origins.size() * plan_.input.planes;
    return rows * plan_.weights.packed.size() / (kWideRows * kernels.lanes * kernels.most_vectors) + 1;
  }

  Rows at_place(Rows rows, size_t place) const {
    return {rows.digits, rows.first + place * (rows_.size() / plan_.pool), rows.count, rows.upcoming};
  }

  void sum_at_once(Tile& tile, Rows rows, Codes results) const {
    if (rectifier_) return multiply(tile.path, rows, 0, 0, tap_count(), results, false);
    const size_t count = rows.count * channels_;
    int32_t* sums = plan_.converter ? tile.scratch<int32_t>(kKernelSums, count) : results.as<int32_t>();
    for (size_t place = 0; place < plan_.pool; ++place) {
      multiply(tile.path, at_place(rows, place), 0, 0, tap_count(), {sums, Type::i32}, place > 0);
    }
    if (plan_.converter) (*plan_.converter)(tile.path, {sums, Type::i32}, {}, results, count);
  }

  void multiply(Path path, Rows rows, int limb, size_t first_tap, size_t taps, Codes results,
                bool keeps_greater) const {
    const Kernels& kernels = kernels_of(path);
    const DotWeights& w = plan_.weights;
    const size_t lanes = w.vectors * kernels.lanes, group_channels = channels_ / w.groups;
    Panel panel{.products = w.products,
                .lanes = w.lanes,
                .vectors = w.vectors,
                .input = rows.digits,
                .rows = rows_.data() + rows.first,
                .row_count = rows.count,
                .taps = plan_.taps.data() + first_tap * offsets_a_tap(),
                .tap_count = taps,
                .skipped_taps = tap_count() - taps,
                .burst = w.burst,
                .weights = w.packed.data() + limb * limb_size_ + first_tap * lanes,
                .starts = w.starts.data(),
                .carry_shift = w.carry_shift,
                .sums = results.as<int32_t>(),
                .stride = channels_,
                .channels = is_depthwise() ? w.period : group_channels,
                .keeps_greater = keeps_greater,
                .upcoming = rows.upcoming,
                .codes = nullptr,
                .rectifier = rectifier_.value_or(Rectifier{})};
    if (rows.count == 1 && !byte_weights_.empty() && kernels.widen_weights && w.vectors == kernels.most_vectors) {
      panel.products = Products::widened, panel.weights = byte_weights_.data();
    }
    for (size_t channel = 0; channel < channels_; channel += group_channels) {
      if (rectifier_) {
        panel.codes = results.as<uint8_t>() + channel;
        panel.rectifier.shifts = rectifier_->shifts + channel;
      } else {
        panel.sums = results.as<int32_t>() + channel;
      }
      kernels.multiply(panel);
      panel.input += plan_.group_bytes;
      panel.weights += limb_size_ / w.groups;
      panel.starts += w.starts.size() / w.groups;
    }
  }

  template <class Sum>
  void pool_in_parts(Tile& tile, Rows rows, Sum* greatest) const {
    const size_t count = rows.count * channels_;
    sum_in_parts(tile, rows, greatest);
    for (size_t place = 1; place < plan_.pool; ++place) {
      Sum* sums = tile.scratch<Sum>(kPlaceSums, count);
      sum_in_parts(tile, at_place(rows, place), sums);
      run_widest(tile.path, [=] {
        const size_t length = count;
        for (size_t i = 0; i < length; ++i) greatest[i] = std::max(greatest[i], sums[i]);
      });
    }
  }

  template <class Sum>
  void fill_with_bias(Path path, Sum* sums, size_t count) const {
    cast(path, plan_.parts->bias.data(), sums, channels_);
    for (size_t done = channels_; done < count; done *= 2) std::copy_n(sums, std::min(done, count - done), sums + done);
  }

  // Adds the products of one plane and one limb, shifted left. Unsigned, since only the finished sum need fit.
  void add_part(Tile& tile, Rows rows, int plane, int limb, int shift, uint64_t* sums) const {
    const size_t count = rows.count * channels_;
    int32_t* part = tile.scratch<int32_t>(kKernelSums, count);
    rows.digits += plane * tile.samples * plan_.input.padded_size * plan_.input.digit_bytes;
    for_each_block(tap_count(), plan_.parts->chunk_taps, [&](size_t first_tap, size_t taps) {
      multiply(tile.path, rows, limb, first_tap, taps, {part, Type::i32}, false);
      run_widest(tile.path, [=] {
        const size_t length = count;
        for (size_t i = 0; i < length; ++i) sums[i] += static_cast<uint64_t>(part[i]) << shift;
      });
    });
  }

  void sum_in_parts(Tile& tile, Rows rows, int64_t* sums) const {
    fill_with_bias(tile.path, sums, rows.count * channels_);
    for (int plane = 0; plane < plan_.input.planes; ++plane) {
      for (int limb = 0; limb < plan_.parts->limbs; ++limb) {
        add_part(tile, rows, plane, limb, 16 * plane + plan_.parts->limb_bits * limb,
                 reinterpret_cast<uint64_t*>(sums));
      }
    }
  }

  // 128-bit additions do not vectorize, so as many limbs as cannot overflow 64 bits are summed there first.
  void sum_in_parts(Tile& tile, Rows rows, int128* sums) const {
    const size_t count = rows.count * channels_;
    const int limbs = plan_.parts->limbs, limb_bits = plan_.parts->limb_bits;
    // Of 63 bits, a digit takes 16, and a tap's two products one more.
    const int spare_bits = 63 - 17 - static_cast<int>(std::bit_width(tap_count()));
    const int limbs_at_once = std::max(spare_bits / limb_bits, 1);
    uint64_t* limb_sums = tile.scratch<uint64_t>(kLimbSums, count);
    fill_with_bias(tile.path, sums, count);
    for (int plane = 0; plane < plan_.input.planes; ++plane) {
      for (int first = 0; first < limbs; first += limbs_at_once) {
        std::fill_n(limb_sums, count, 0);
        for (int limb = first; limb < std::min(first + limbs_at_once, limbs); ++limb) {
          add_part(tile, rows, plane, limb, limb_bits * (limb - first), limb_sums);
        }
        const int shift = 16 * plane + limb_bits * first;
        for (size_t i = 0; i < count; ++i) sums[i] += int128{static_cast<int64_t>(limb_sums[i])} << shift;
      }
    }
  }

  Buffer from_, to_;
  DotPlan plan_;
  size_t channels_, limb_size_;
  Aligned<int32_t> byte_weights_;       // For a lone row, which waits for the cache and not for the multipliers.
  std::optional<Rectifier> rectifier_;  // If the kernel applies it.
  std::vector<int32_t> rows_;           // [place][sample][window]: each row's offset in the digits.
};

}  // namespace

Step dot(Buffer from, Buffer to, DotPlan plan, size_t tile_samples) {
  const auto shared = std::make_shared<const Dot>(from, to, std::move(plan), tile_samples);
  return {[shared](Tile& tile) { shared->run(tile); }};
}

}  // namespace fxnn
