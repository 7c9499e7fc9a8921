#include "core/program.h"

#include <atomic>
#include <cstring>
#include <future>

#include "core/convert.h"

namespace fxnn {

Tile::Tile(Path cpu_path, const std::vector<size_t>& slot_bytes) : path(cpu_path) {
  for (size_t bytes : slot_bytes) slots_.emplace_back(lines(bytes));
}

Program::Program(size_t tile_samples, std::vector<size_t> slot_bytes, std::vector<Input> inputs,
                 std::vector<Step> steps, std::vector<Buffer> outputs)
    : tile_samples_(tile_samples),
      slot_bytes_(std::move(slot_bytes)),
      inputs_(std::move(inputs)),
      steps_(std::move(steps)),
      outputs_(std::move(outputs)) {}

void Program::run_tile(Tile& tile, size_t first, const std::vector<InputData>& inputs,
                       const std::vector<Codes>& outputs) const {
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
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Buffer& buffer = outputs_[i];
    std::memcpy(outputs[i].from(first * buffer.size).data, tile[buffer].data,
                tile.count(buffer) * size_of(buffer.type));
  }
}

void Program::run(Path path, size_t threads, size_t samples, const std::vector<InputData>& inputs,
                  const std::vector<Codes>& outputs, int64_t* kept, const std::function<void()>& poll) const {
  std::vector<size_t> tile_bytes = slot_bytes_;
  for (size_t& bytes : tile_bytes) bytes *= std::min(samples, tile_samples_);

  std::atomic<size_t> next{0};
  const auto work = [&](bool polls) {
    try {
      Tile tile(path, tile_bytes);
      tile.kept = kept;
      for (size_t first = next.fetch_add(tile_samples_); first < samples;) {
        // While there is work for all, the next tile is claimed early, so that its input can be fetched.
        const bool claims_early = next + (threads - 1) * tile_samples_ < samples;
        const size_t after = claims_early ? next.fetch_add(tile_samples_) : samples;
        tile.samples = std::min(tile_samples_, samples - first);
        if (const auto* floats = std::get_if<const float*>(&inputs[0]); floats && after < samples) {
          const size_t size = inputs_[0].buffer.size, count = std::min(tile_samples_, samples - after) * size;
          tile.next_input = {reinterpret_cast<const char*>(*floats + after * size), count * sizeof(float)};
        }
        run_tile(tile, first, inputs, outputs);
        if (polls) poll();
        first = claims_early ? after : next.fetch_add(tile_samples_);
      }
    } catch (...) {
      next = samples;
      throw;
    }
  };

  // Futures wait in their destructors, so no thread outlives an exception.
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; !kept && i < threads && i * tile_samples_ < samples; ++i) {
    helpers.push_back(std::async(std::launch::async, work, false));
  }
  work(true);
  for (auto& helper : helpers) helper.get();
}

}  // namespace fxnn
