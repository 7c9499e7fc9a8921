// Prints the most products a second that one core makes, in billions: of words, and then of each way with bytes.
// The instructions are those of the path's file, which engine.py names, with nothing to load or store.
#include <chrono>
#include <cstdio>

#include FXNN_PATH_FILE

template <class V, auto kAdd>
void print_peak(const char* name, int products_per_lane) {
  constexpr int kSums = 12, kRepeats = 1'000'000;
  double best = 0;
  for (int round = 0; round < 20; ++round) {
    typename V::Vector sums[kSums], x = V::fill(1), w = V::fill(2);
    FXNN_UNROLLED for (int i = 0; i < kSums; ++i) sums[i] = V::fill(i);
    const auto start = std::chrono::steady_clock::now();
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      FXNN_UNROLLED for (int i = 0; i < kSums; ++i) {
        x = V::pinned(x);  // Otherwise the compiler multiplies only once.
        sums[i] = V::pinned(kAdd(sums[i], x, w));
      }
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, 1.0 * kSums * kRepeats * V::kLanes * products_per_lane / time.count());
  }
  std::printf("%s %f\n", name, best);
}

template <class V>
void print_peaks() {
  print_peak<V, V::add_words>("words", 2);
  if constexpr (V::kBytes != fxnn::Bytes::none) print_peak<V, V::add_bytes>("bytes", 4);
  if constexpr (V::kBytes == fxnn::Bytes::unsigned_pairs) print_peak<V, V::add_bytes_as_shorts>("bursts", 4);
}

int main() { print_peaks<fxnn::FXNN_VECTORS>(); }
