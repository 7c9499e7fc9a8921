// The loops that are written in vector instructions, and what each path offers of them.
// multiply.h, depthwise.h and convert.h write them once, over the operations that portable.h defines.
#pragma once

#include <cstring>
#include <limits>

#include "core/integers.h"

// An array of vectors can live in registers only if the loops over it are unrolled.
#ifdef __GNUC__
#define FXNN_UNROLLED _Pragma("GCC unroll 24")
#else
#define FXNN_UNROLLED
#endif

// No turn of the next loop reads what another writes, which the compiler cannot always prove.
#if defined(__clang__)
#define FXNN_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#elif defined(__GNUC__)
#define FXNN_INDEPENDENT _Pragma("GCC ivdep")
#else
#define FXNN_INDEPENDENT
#endif

namespace fxnn {

// A tap is four bytes of input, two words or four bytes, which one lane multiplies by as many weights and adds up.
enum class Products {
  words,
  bytes,
  bursts,   // Of bytes, whose sums stay in 16 bits for several taps.
  widened,  // Words, whose weights are stored as bytes. Only for the widest panels, and paths that `widen_weights`.
  floats,   // A tap is one float32. Only calibration needs these.
};

enum class Lanes {
  channels,   // Each lane is an output channel, and all get the same tap.
  halves,     // Two lanes share a channel and a tap of eight bytes, so that a narrow layer needs fewer loads.
  pooled,     // Two vectors have the channels of two neighbouring pixels, of which the greater sum is kept.
  depthwise,  // Each lane has inputs of its own, and a row is a run of results with any number of pixels.
  sliding,    // The same in bytes, where a row is a line of the image, and each of three taps a line of the window.
};

// Memory that is brought into cache while a kernel works: `step` bytes more at each tap.
struct Upcoming {
  uintptr_t address;
  size_t step;
};

// The rows that the widest panels take at once.
constexpr int kWideRows = 6;

// What follows most dots: a shift for each channel, and a ReLU into unsigned bytes.
struct Rectifier {
  const int32_t* shifts;
  int32_t high;
};

// Some rows times the weights, modulo 2^32. The output channels are taken a panel of a few vectors at a time.
struct Panel {
  Products products;
  Lanes lanes;
  size_t vectors;  // 1, 2 or 4
  const char* input;
  const int32_t* rows;  // Each row's offset in `input`.
  size_t row_count;
  const int32_t* taps;  // Offsets from there. A depthwise tap has one for each of its digits.
  size_t tap_count;
  size_t skipped_taps = 0;  // Those whose weights are there too, but belong to another part of the sum.
  size_t burst = 0;         // The taps of each, if the products are bursts.
  const int32_t* weights;   // [panel][pass][tap][vector][lane]
  const int32_t* starts;    // [panel][pass][vector][lane]
  // Unless zero, the sums of a first pass lose so many bits, and are carried into a second.
  int carry_shift = 0;
  int32_t* sums;
  size_t stride;                 // From row to row of `sums`.
  size_t channels;               // How many to store of each row or, if depthwise, after how many the weights repeat.
  bool keeps_greater = false;    // Of each sum and the one that it replaces.
  Upcoming* upcoming = nullptr;  // Unless null, it is fetched meanwhile.
  uint8_t* codes = nullptr;      // Unless null, four whole vectors are rectified into these, and no sums are stored.
  Rectifier rectifier = {};
};

// What is done to each value, in this order. An array has a number for each channel, or is null to skip its stage.
struct Stages {
  int32_t offset;
  const int32_t* lefts;
  const int32_t* multipliers;  // The high half of the product is kept, after an addend.
  int64_t product_addend;
  const int32_t* ties;  // Where this is -1, negative values lose one, so that their ties go away from zero.
  const int32_t* addends;
  const int32_t* shifts;

  bool only_shifts() const { return shifts && !(offset || lefts || multipliers || ties || addends); }
  bool multiplies_and_rounds() const { return multipliers && addends && shifts && !(offset || lefts || ties); }
};

// Values go four vectors at a time, so up to this many are read and written past the end of an array.
constexpr size_t kOverrun = 64;

// The sum of one or two terms, scaled and clamped. All types have at most 32 bits.
struct Conversion {
  size_t terms;
  Codes from[2];
  Stages term_stages[2];  // Only with two terms.
  Stages stages;
  size_t period;  // The arrays repeat after so many numbers, at least kOverrun, and have kOverrun more.
  int32_t zero_point, low, high;
  Codes to;
  size_t count;
};

// What multiplying bytes takes. The weights are always signed.
enum class Bytes {
  none,
  unsigned_pairs,  // Unsigned inputs, and sums of two products that fit 16 bits.
  unsigned_inputs,
  signed_inputs,
};

struct Kernels {
  size_t lanes, most_vectors;
  Bytes bytes;
  bool widen_weights;
  void (*multiply)(const Panel&);
  void (*convert)(const Conversion&);
};

template <class V>
concept WidensWeights = requires(const void* weights) { V::load_as_words(weights); };

#define FXNN_KERNELS_OVER(V) {V::kLanes, V::kMostVectors, V::kBytes, WidensWeights<V>, multiply_panel<V>, convert<V>}

extern const Kernels kPortable, kAvx2, kAvx512Bw, kAvxVnni, kAvx512, kNeon, kNeonDot;

const Kernels& kernels_of(Path path);

inline void prefetch([[maybe_unused]] uintptr_t address) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
#endif
}

// From any address, aligned or not.
template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

}  // namespace fxnn
