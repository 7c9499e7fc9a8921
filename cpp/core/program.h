// A network as a list of steps. Tiles of a few samples go through all steps while they are in cache.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <variant>

#include "core/format.h"

namespace fxnn {

// Where a tensor lives: sample after sample, channels last.
struct Buffer {
  size_t slot;  // Tensors that are not alive together share a slot.
  Type type;
  size_t size;  // Elements in one sample.
};

// One thread's memory, and the tile that it is working on.
class Tile {
 public:
  Tile(Path cpu_path, const std::vector<size_t>& slot_bytes, size_t most_samples);

  size_t bytes() const;

  Codes operator[](const Buffer& buffer) { return {slots_[buffer.slot].data(), buffer.type}; }
  size_t count(const Buffer& buffer) const { return samples * buffer.size; }

  // Memory that is valid until the step ends.
  template <class T>
  T* scratch(size_t index, size_t count) {
    if (scratch_.size() <= index) scratch_.resize(index + 1);
    const size_t bytes = with_overrun(count * sizeof(T));
    if (scratch_[index].size() < bytes) scratch_[index].resize(bytes);
    return reinterpret_cast<T*>(scratch_[index].data());
  }

  const Path path;
  const size_t capacity;  // In samples.
  size_t samples = 0;
  // If the samples are the blocks of one signal, what the steps remember of it. Each has its own part.
  int64_t* kept = nullptr;
  std::span<const char> next_input;  // What this thread will read next, until a step has fetched it.

 private:
  // More than is needed, since kernels go past the end by up to four vectors.
  static size_t with_overrun(size_t bytes) { return bytes + 5 * 64; }

  std::vector<Aligned<unsigned char>> slots_, scratch_;
};

struct Step {
  std::function<void(Tile&)> run;
};

struct Input {
  Buffer buffer;
  Format format;
};

using InputData = std::variant<const float*, const double*, Codes>;

// Whether all floats are finite, or all codes are of this format.
bool holds_only_valid(Path path, InputData data, size_t count, const Format& format);

class Program {
 public:
  Program(size_t tile_samples, std::vector<size_t> slot_bytes, std::vector<Input> inputs, std::vector<Step> steps,
          std::vector<Buffer> outputs);

  // `poll` is called on the calling thread between tiles, and may throw to stop the run.
  // `kept` is null except in a stream, whose tiles must run in order and so on one thread.
  void run(Path path, size_t threads, size_t samples, const std::vector<InputData>& inputs,
           const std::vector<Codes>& outputs, int64_t* kept, const std::function<void()>& poll) const;

  // At most one tile of a program with one input. `take` gets the first output's codes.
  void run_once(Path path, size_t samples, InputData input, int64_t* kept,
                const std::function<void(Codes)>& take) const;

  size_t tile_samples() const { return tile_samples_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  const std::vector<Buffer>& outputs() const { return outputs_; }

 private:
  std::unique_ptr<Tile> take_tile(Path path, size_t samples) const;
  void keep_tile(std::unique_ptr<Tile> tile) const;
  void run_tile(Tile& tile, size_t first, std::span<const InputData> inputs, std::span<const Codes> outputs) const;

  size_t tile_samples_;
  std::vector<size_t> slot_bytes_;  // For one sample.
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  std::vector<Buffer> outputs_;
  // Fresh memory can take longer to map than a sample takes to run, so a small tile is kept from call to call.
  mutable std::unique_ptr<Tile> spare_tile_;
  mutable std::mutex spare_tile_mutex_;
};

}  // namespace fxnn
