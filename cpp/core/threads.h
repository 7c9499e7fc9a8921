#pragma once

#include <future>
#include <vector>

namespace fxnn {

// Calls `work` with each number below `threads`, all at once. The caller's own thread takes the number 0.
template <class Work>
void on_threads(size_t threads, const Work& work) {
  // Futures wait in their destructors, so no thread outlives an exception.
  std::vector<std::future<void>> helpers;
  for (size_t number = 1; number < threads; ++number) helpers.push_back(std::async(std::launch::async, work, number));
  work(size_t{0});
  for (auto& helper : helpers) helper.get();
}

}  // namespace fxnn
