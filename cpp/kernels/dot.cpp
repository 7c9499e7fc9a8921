#include <bit>
#include <memory>

#include "kernels/dot_kernels.h"
#include "kernels/steps.h"

namespace fxnn {
namespace {

// A multiple of every kernel's row count, and few enough for their inputs to stay in cache.
constexpr size_t kRowBlock = 96;
constexpr size_t kMaxPanelColumns = 16;

class Dot {
 public:
  Dot(Buffer from, Buffer to, DotPlan plan, size_t tile_samples)
      : from_(from), to_(to), plan_(std::move(plan)), pairs_(plan_.taps.size() / (plan_.depthwise ? 2 : 1)) {
    // A kernel that pools takes a window's rows together. Otherwise each of its taps is a pass of its own.
    passes_ = plan_.shifts.empty() ? plan_.pool : 1;
    for (size_t pass = 0; pass < passes_; ++pass) {
      for (size_t sample = 0; sample < tile_samples; ++sample) {
        for (size_t position = pass; position < plan_.origins.size(); position += passes_) {
          rows_.push_back(static_cast<int32_t>(sample * plan_.padded_size) + plan_.origins[position]);
        }
      }
    }
    start_.resize(plan_.channels + kMaxPanelColumns);
    if (size_of(to.type) <= 4) cast(Path::portable, plan_.bias.data(), start_.data(), plan_.channels);
    if (!plan_.shifts.empty()) plan_.shifts.resize(start_.size());
  }

  void run(Tile& tile) const {
    const int16_t* planes = plan_.placement.empty() ? tile[from_].as<int16_t>() : cut_into_planes(tile);
    for_each_block(tile.samples * plan_.origins.size() / passes_, kRowBlock, [&](size_t row, size_t row_count) {
      if (!plan_.shifts.empty()) {
        const Codes codes = tile[to_].from(row / plan_.pool * plan_.channels);
        return multiply(tile.path, planes, row, row_count, 0, 0, pairs_, codes);
      }
      visit_storage(to_.type, [&]<class Sum>(Sum) {
        const size_t count = row_count * plan_.channels;
        Sum* greatest = tile[to_].as<Sum>() + row * plan_.channels;
        sum(tile, planes, row, row_count, greatest);
        for (size_t pass = 1; pass < passes_; ++pass) {
          Sum* sums = tile.scratch<Sum>(2, count);
          sum(tile, planes, pass * (rows_.size() / passes_) + row, row_count, sums);
          run_on(tile.path, [=] {
            const size_t length = count;
            for (size_t i = 0; i < length; ++i) greatest[i] = std::max(greatest[i], sums[i]);
          });
        }
      });
    });
  }

 private:
  template <class Sum>
  void sum(Tile& tile, const int16_t* planes, size_t row, size_t row_count, Sum* sums) const {
    if constexpr (sizeof(Sum) <= 4) {
      multiply(tile.path, planes, row, row_count, 0, 0, pairs_, {sums, to_.type});
    } else if constexpr (sizeof(Sum) == 8) {
      // Unsigned, because partial sums may wrap although the finished one fits.
      sum_in_parts(tile, planes, row, row_count, reinterpret_cast<uint64_t*>(sums));
    } else {
      sum_in_wide_parts(tile, planes, row, row_count, sums);
    }
  }

  size_t plane_size(const Tile& tile) const { return tile.samples * plan_.padded_size; }

  const int16_t* cut_into_planes(Tile& tile) const {
    int16_t* planes = tile.scratch<int16_t>(0, plan_.planes * plane_size(tile));
    visit_storage(from_.type, [&](auto type) {
      if constexpr (sizeof(type) <= 8) {
        for (int plane = 0; plane < plan_.planes; ++plane) {
          fill_plane(tile, tile[from_].as<decltype(type)>(), plane, planes + plane * plane_size(tile));
        }
      }
    });
    return planes;
  }

  // Planes below the top one hold unsigned digits, which are centred by flipping their top bit.
  template <class In>
  void fill_plane(const Tile& tile, const In* codes, int plane, int16_t* digits) const {
    const In offset = static_cast<In>(plan_.input_offset);
    const int shift = 16 * plane, flip = plane + 1 < plan_.planes ? 0x8000 : 0;
    const auto digit = [=](In code) { return static_cast<int16_t>(((code - offset) >> shift) ^ flip); };
    const size_t run = plan_.run;
    run_on(tile.path, [&] {
      if (plan_.padded_size != from_.size) std::fill_n(digits, plane_size(tile), digit(0));
      const In* from = codes;
      for (size_t sample = 0; sample < tile.samples; ++sample) {
        for (int32_t place : plan_.placement) {
          int16_t* to = digits + sample * plan_.padded_size + place;
          if constexpr (sizeof(In) == 2) {
            std::copy_n(from, run, to);
          } else {
            std::transform(from, from + run, to, digit);
          }
          from += run;
        }
      }
    });
  }

  void multiply(Path path, const int16_t* plane, size_t row, size_t row_count, int limb, size_t first_pair,
                size_t pairs, Codes results) const {
    const size_t columns = plan_.panel_columns, group_channels = plan_.channels / plan_.groups;
    const size_t panel_size = pairs_ * columns * 2, limb_size = plan_.weights.size() / plan_.limbs;
    const int16_t* weights = plan_.weights.data() + limb * limb_size + first_pair * columns * 2;
    for (size_t group = 0; group < plan_.groups; ++group) {
      for_each_block(group_channels, columns, [&](size_t column, size_t used_columns) {
        const size_t channel = group * group_channels + column;
        const Panel panel{.input = plane + (plan_.depthwise ? channel : group * plan_.group_inputs),
                          .rows = rows_.data() + row,
                          .row_count = row_count,
                          .taps = plan_.taps.data() + first_pair * (plan_.depthwise ? 2 : 1),
                          .pairs = pairs,
                          .depthwise = plan_.depthwise,
                          .weights = weights,
                          .columns = columns,
                          .used_columns = used_columns,
                          .start = start_.data() + channel,
                          .results = results.from(channel).data,
                          .results_stride = plan_.channels,
                          .shifts = plan_.shifts.empty() ? nullptr : plan_.shifts.data() + channel,
                          .pool = plan_.pool,
                          .low = plan_.low,
                          .high = plan_.high};
        path == Path::portable ? multiply_panel_portable(panel) : multiply_panel_avx2(panel);
        weights += panel_size;
      });
    }
  }

  template <class Sum>
  void fill_with_bias(Path path, Sum* sums, size_t count) const {
    cast(path, plan_.bias.data(), sums, plan_.channels);
    for (size_t done = plan_.channels; done < count; done *= 2) {
      std::copy_n(sums, std::min(done, count - done), sums + done);
    }
  }

  // Adds the products of one plane and one limb, shifted left.
  void add_part(Tile& tile, const int16_t* planes, size_t row, size_t row_count, int plane, int limb, int shift,
                uint64_t* sums) const {
    const size_t count = row_count * plan_.channels;
    int32_t* part = tile.scratch<int32_t>(1, count);
    for_each_block(pairs_, plan_.chunk_pairs, [&](size_t first_pair, size_t pairs) {
      multiply(tile.path, planes + plane * plane_size(tile), row, row_count, limb, first_pair, pairs,
               {part, Type::i32});
      run_on(tile.path, [=] {
        const size_t length = count;
        for (size_t i = 0; i < length; ++i) sums[i] += static_cast<uint64_t>(part[i]) << shift;
      });
    });
  }

  void sum_in_parts(Tile& tile, const int16_t* planes, size_t row, size_t row_count, uint64_t* sums) const {
    fill_with_bias(tile.path, sums, row_count * plan_.channels);
    for (int plane = 0; plane < plan_.planes; ++plane) {
      for (int limb = 0; limb < plan_.limbs; ++limb) {
        add_part(tile, planes, row, row_count, plane, limb, 16 * plane + plan_.limb_bits * limb, sums);
      }
    }
  }

  // 128-bit additions do not vectorize, so as many limbs as cannot overflow 64 bits are summed there first.
  void sum_in_wide_parts(Tile& tile, const int16_t* planes, size_t row, size_t row_count, int128* sums) const {
    const size_t count = row_count * plan_.channels;
    const int spare_bits = 63 - 17 - static_cast<int>(std::bit_width(pairs_));
    const int limbs_at_once = std::max(spare_bits / plan_.limb_bits, 1);
    uint64_t* some = tile.scratch<uint64_t>(3, count);
    fill_with_bias(tile.path, sums, count);
    for (int plane = 0; plane < plan_.planes; ++plane) {
      for (int first = 0; first < plan_.limbs; first += limbs_at_once) {
        std::fill_n(some, count, 0);
        for (int limb = first; limb < std::min(first + limbs_at_once, plan_.limbs); ++limb) {
          add_part(tile, planes, row, row_count, plane, limb, plan_.limb_bits * (limb - first), some);
        }
        const int shift = 16 * plane + plan_.limb_bits * first;
        for (size_t i = 0; i < count; ++i) sums[i] += int128{static_cast<int64_t>(some[i])} << shift;
      }
    }
  }

  Buffer from_, to_;
  DotPlan plan_;
  size_t pairs_, passes_;
  std::vector<int32_t> rows_;
  std::vector<int32_t> start_;
};

}  // namespace

Step dot(Buffer from, Buffer to, DotPlan plan, size_t tile_samples) {
  const auto shared = std::make_shared<const Dot>(from, to, std::move(plan), tile_samples);
  return {[shared](Tile& tile) { shared->run(tile); }};
}

}  // namespace fxnn
