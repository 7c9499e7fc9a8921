// On-chip learning. Each folder of fxnn/learning has a reference.py, which is the specification.
#pragma once

#include <array>

#include "core/small_float.h"

namespace fxnn {

enum class FloatOperation { round, add, multiply, divide };

void small_floats(Path path, FloatFormat format, FloatOperation operation, const double* a, const double* b,
                  size_t count, double* results);

// All numbers are values of the machine's format, held as doubles.
struct Machine {
  FloatFormat format;
  int fixed_width;  // If not zero, the format is fixed point with format.frac_bits.
  int wide_width;   // Of the sigmoid's denominator, in fixed point.
  size_t inputs, hidden, outputs;
  std::vector<double> taylor;  // The sigmoid's denominator, from the highest power down. In fixed point, its codes.
  double rate, momentum;
  double *w, *w_change, *v, *v_change;  // [input][neuron]
};

// Without targets it only recognizes. `scores` gets each sample's outputs, from before it was learnt.
// Unless `noise` is zero, fixed point rounds its updates at random, and each sample that is learnt stirs it.
void run_machine(Path path, const Machine& machine, const double* x, const double* targets, size_t samples,
                 double* scores, uint32_t& noise);

// Comparisons and uses are numbered as in fxnn/learning/rules/reference.py.
struct Test {
  int comparison;
  int32_t scalar;
};
using Counters = std::array<uint64_t, 4>;
template <size_t kCount>
using Columns = std::array<const int32_t*, kCount>;

void count_conditional(Path path, int use, Test test, Columns<4> columns, size_t count, Counters& counters);
// The flags are three columns, one after another.
void rule_logic(Path path, int use, Test test, Columns<5> columns, size_t count, int32_t* flags);
void increment_conditional(Path path, int use, int32_t label, Columns<3> columns, size_t count, int32_t* results);
void logic_then_count(Path path, int logic_use, Test logic_test, int count_use, Test count_test, Columns<7> columns,
                      size_t count, Counters& counters);

}  // namespace fxnn
