#include "core/program.h"

#include <atomic>
#include <cstring>
#include <limits>

#include "core/convert.h"
#include "core/threads.h"

namespace fxnn {
namespace {

std::span<const char> bytes_of(InputData data, size_t first, size_t count) {
  return std::visit(
      [=](auto values) -> std::span<const char> {
        if constexpr (std::is_same_v<decltype(values), Codes>) {
          return {values.from(first).template as<char>(), count * size_of(values.type)};
        } else {
          return {reinterpret_cast<const char*>(values + first), count * sizeof(*values)};
        }
      },
      data);
}

template <class T>
bool all_within(Path path, const T* values, size_t count, T low, T high) {
  unsigned outside = 0;
  run_on(path, [&] {
    for (size_t i = 0; i < count; ++i) outside |= !(low <= values[i]) | !(values[i] <= high);
  });
  return !outside;
}

template <class Real>
bool all_valid(Path path, const Real* values, size_t count, const Format&) {
  return all_within(path, values, count, std::numeric_limits<Real>::lowest(), std::numeric_limits<Real>::max());
}

bool all_valid(Path path, Codes codes, size_t count, const Format& format) {
  return visit(codes.type, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 8) {
      const int128 least = std::numeric_limits<T>::min(), greatest = std::numeric_limits<T>::max();
      const int128 low = std::max(format.min_code(), least), high = std::min(format.max_code(), greatest);
      return (low == least && high == greatest) ||
             all_within(path, codes.as<T>(), count, static_cast<T>(low), static_cast<T>(high));
    }
    return false;
  });
}

}  // namespace

bool holds_only_valid(Path path, InputData data, size_t count, const Format& format) {
  return std::visit([&](auto values) { return all_valid(path, values, count, format); }, data);
}

Tile::Tile(Path cpu_path, const std::vector<size_t>& slot_bytes, size_t most_samples)
    : path(cpu_path), capacity(most_samples) {
  for (size_t bytes : slot_bytes) slots_.emplace_back(with_overrun(bytes * capacity));
}

size_t Tile::bytes() const {
  size_t count = 0;
  for (const auto& slot : slots_) count += slot.size();
  for (const auto& memory : scratch_) count += memory.size();
  return count;
}

Program::Program(size_t tile_samples, std::vector<size_t> slot_bytes, std::vector<Input> inputs,
                 std::vector<Step> steps, std::vector<Buffer> outputs)
    : tile_samples_(tile_samples),
      slot_bytes_(std::move(slot_bytes)),
      inputs_(std::move(inputs)),
      steps_(std::move(steps)),
      outputs_(std::move(outputs)) {}

std::unique_ptr<Tile> Program::take_tile(Path path, size_t samples) const {
  std::unique_lock lock(spare_tile_mutex_);
  if (spare_tile_ && spare_tile_->path == path && spare_tile_->capacity >= samples) return std::move(spare_tile_);
  lock.unlock();
  return std::make_unique<Tile>(path, slot_bytes_, samples);
}

void Program::keep_tile(std::unique_ptr<Tile> tile) const {
  constexpr size_t kMostBytes = 16 << 20;
  const std::lock_guard lock(spare_tile_mutex_);
  if (tile->bytes() <= kMostBytes) spare_tile_.swap(tile);
}

void Program::run_tile(Tile& tile, size_t first, std::span<const InputData> inputs,
                       std::span<const Codes> outputs) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Buffer& buffer = inputs_[i].buffer;
    const size_t start = first * buffer.size, count = tile.count(buffer);
    std::visit(
        [&](auto data) {
          if constexpr (std::is_same_v<decltype(data), Codes>) {
            visit(data.type, [&](auto type) {
              store(tile.path, static_cast<const decltype(type)*>(data.data) + start, count, tile[buffer]);
            });
          } else {
            encode(tile.path, data + start, count, inputs_[i].format, tile[buffer]);
          }
        },
        inputs[i]);
  }
  for (const Step& step : steps_) step.run(tile);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Buffer& buffer = outputs_[i];
    std::memcpy(outputs[i].from(first * buffer.size).data, tile[buffer].data,
                tile.count(buffer) * size_of(buffer.type));
  }
}

void Program::run_once(Path path, size_t samples, InputData input, int64_t* kept,
                       const std::function<void(Codes)>& take) const {
  std::unique_ptr<Tile> tile = take_tile(path, samples);
  tile->samples = samples, tile->kept = kept;
  run_tile(*tile, 0, {&input, 1}, {});
  take((*tile)[outputs_[0]]);
  keep_tile(std::move(tile));
}

void Program::run(Path path, size_t threads, size_t samples, const std::vector<InputData>& inputs,
                  const std::vector<Codes>& outputs, int64_t* kept, const std::function<void()>& poll) const {
  std::atomic<size_t> next{0};
  const auto work = [&](bool polls) {
    try {
      std::unique_ptr<Tile> memory = take_tile(path, std::min(samples, tile_samples_));
      Tile& tile = *memory;
      tile.kept = kept;
      for (size_t first = next.fetch_add(tile_samples_); first < samples;) {
        // While there is work for all, the next tile is claimed early, so that its input can be fetched.
        const bool claims_early = next + (threads - 1) * tile_samples_ < samples;
        const size_t after = claims_early ? next.fetch_add(tile_samples_) : samples;
        tile.samples = std::min(tile_samples_, samples - first);
        if (after < samples) {
          const size_t size = inputs_[0].buffer.size;
          tile.next_input = bytes_of(inputs[0], after * size, std::min(tile_samples_, samples - after) * size);
        }
        run_tile(tile, first, inputs, outputs);
        if (polls) poll();
        first = claims_early ? after : next.fetch_add(tile_samples_);
      }
      tile.next_input = {};
      keep_tile(std::move(memory));
    } catch (...) {
      next = samples;
      throw;
    }
  };

  const size_t tiles = (samples + tile_samples_ - 1) / tile_samples_;
  on_threads(kept ? 1 : std::min(threads, tiles), [&](size_t thread) { work(thread == 0); });
}

}  // namespace fxnn
