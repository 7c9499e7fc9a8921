#include "learning/learning.h"

namespace fxnn {
namespace {

constexpr int kExtraFracBits = 8;  // Of the sigmoid's denominator.
// From one input's noise to the next. It is the golden ratio's fraction, whose multiples spread evenly.
constexpr uint32_t kStride = 0x9E3779B9;

// A step of Marsaglia's xorshift generator.
uint32_t stirred(uint32_t x) {
  x ^= x << 13;
  x ^= x >> 17;
  return x ^ (x << 5);
}

// In both arithmetics, lower_sigmoid(size) is the sigmoid of -size: 1 / (1 + e^size), by a series.
template <class Floats>
struct FloatingPoint : Floats {
  double multiply_update(double a, double b, uint32_t) const { return this->multiply(a, b); }

  double lower_sigmoid(double size, const std::vector<double>& taylor) const {
    double series = taylor[0];
    for (size_t k = 1; k < taylor.size(); ++k) series = this->add(this->multiply(series, size), taylor[k]);
    return this->divide(1, series);
  }
};

// Rounds to nearest even, and saturates. Sums and scalings of values of up to 32 bits are exact in a double.
class FixedPoint {
 public:
  FixedPoint(const Machine& machine, bool is_stochastic)
      : frac_bits_(machine.format.frac_bits),
        is_stochastic_(is_stochastic),
        most_wide_((int64_t{1} << (machine.wide_width - 1)) - 1),
        step_(std::ldexp(1.0, -frac_bits_)),
        unit_(1 / step_),
        most_((std::ldexp(1.0, machine.fixed_width - 1) - 1) * step_) {}

  double add(double a, double b) const { return std::clamp(a + b, -most_ - step_, most_); }

  double multiply(double a, double b) const { return value(nearest(0, code(a) * code(b))); }

  double multiply_update(double a, double b, uint32_t noise) const {
    if (!is_stochastic_) return multiply(a, b);
    return value((code(a) * code(b) + (noise >> (32 - frac_bits_))) >> frac_bits_);
  }

  double lower_sigmoid(double size, const std::vector<double>& taylor) const {
    int64_t series = static_cast<int64_t>(taylor[0]);
    for (size_t k = 1; k < taylor.size(); ++k)
      series = std::min(wide_product(series, code(size)) + static_cast<int64_t>(taylor[k]), most_wide_);
    return value(reciprocal(series));
  }

 private:
  int64_t code(double x) const { return static_cast<int64_t>(x * unit_); }
  double value(int64_t code) const { return add(static_cast<double>(code) * step_, 0); }

  // The integer nearest to whole + part / 2^frac_bits, with ties to even.
  int64_t nearest(int64_t whole, int64_t part) const {
    const int64_t half = int64_t{1} << (frac_bits_ - 1), is_odd = (whole + (part >> frac_bits_)) & 1;
    return whole + ((part + half - 1 + is_odd) >> frac_bits_);
  }

  // Neither is negative. The exact product may pass 64 bits, so it is made in two parts.
  int64_t wide_product(int64_t series, int64_t size) const {
    const int64_t high = series >> frac_bits_, low = series - (high << frac_bits_);
    return size && high > most_wide_ / size ? most_wide_ : nearest(high * size, low * size);
  }

  // By long division, for the same reason.
  int64_t reciprocal(int64_t series) const {
    int64_t quotient = 0, remainder = int64_t{1} << (frac_bits_ + kExtraFracBits);
    for (int bit = 0; bit < frac_bits_; ++bit) {
      remainder *= 2;
      quotient = 2 * quotient + (remainder >= series);
      if (remainder >= series) remainder -= series;
    }
    return quotient + (2 * remainder + (quotient & 1) > series);
  }

  int frac_bits_;
  bool is_stochastic_;
  int64_t most_wide_;
  double step_, unit_, most_;
};

template <class Arithmetic>
class Trainer {
 public:
  Trainer(const Machine& machine, Arithmetic arithmetic)
      : machine_(machine),
        math_(arithmetic),
        hidden_(machine.hidden),
        hidden_steps_(machine.hidden),
        output_steps_(machine.outputs) {}

  void step(const double* x, const double* targets, double* scores, uint32_t& noise) {
    const Machine& m = machine_;
    forward(x, m.inputs, m.w, m.hidden, hidden_.data());
    forward(hidden_.data(), m.hidden, m.v, m.outputs, scores);
    if (!targets) return;
    for (size_t k = 0; k < m.outputs; ++k)
      output_steps_[k] = delta(math_.add(negated(scores[k]), targets[k]), scores[k]);
    for (size_t j = 0; j < m.hidden; ++j) {
      double sum = 0;
      for (size_t k = 0; k < m.outputs; ++k)
        sum = math_.add(math_.multiply(output_steps_[k], m.v[j * m.outputs + k]), sum);
      hidden_steps_[j] = delta(sum, hidden_[j]);
    }
    noise = stirred(noise);
    for (double& step : output_steps_) step = math_.multiply_update(step, m.rate, noise);
    for (double& step : hidden_steps_) step = math_.multiply_update(step, m.rate, noise);
    noise = stirred(noise);
    update(hidden_.data(), m.hidden, output_steps_, noise, m.v, m.v_change);
    update(x, m.inputs, hidden_steps_, noise, m.w, m.w_change);
  }

 private:
  double negated(double x) const { return math_.multiply(x, -1); }
  double complement(double x) const { return math_.add(negated(x), 1); }
  double delta(double error, double y) const { return math_.multiply(math_.multiply(error, y), complement(y)); }

  void forward(const double* x, size_t inputs, const double* weights, size_t neurons, double* __restrict y) const {
    const Arithmetic math = math_;
    std::fill_n(y, neurons, 0.0);
    for (size_t i = 0; i < inputs; ++i, weights += neurons) {
      for (size_t n = 0; n < neurons; ++n) y[n] = math.add(math.multiply(weights[n], x[i]), y[n]);
    }
    for (size_t n = 0; n < neurons; ++n) {
      const double lower = math.lower_sigmoid(y[n] > 0 ? y[n] : negated(y[n]), machine_.taylor);
      y[n] = y[n] > 0 ? complement(lower) : lower;
    }
  }

  void update(const double* x, size_t inputs, const std::vector<double>& all_steps, uint32_t noise,
              double* __restrict weights, double* __restrict changes) const {
    const Arithmetic math = math_;
    const size_t neurons = all_steps.size();
    const double momentum = machine_.momentum, *steps = all_steps.data();
    for (size_t i = 0; i < inputs; ++i, weights += neurons, changes += neurons, noise += kStride) {
      const double input = x[i];
      for (size_t n = 0; n < neurons; ++n) {
        changes[n] =
            math.add(math.multiply_update(steps[n], input, noise), math.multiply_update(changes[n], momentum, noise));
        weights[n] = math.add(changes[n], weights[n]);
      }
    }
  }

  const Machine& machine_;
  Arithmetic math_;
  std::vector<double> hidden_, hidden_steps_, output_steps_;
};

}  // namespace

void run_machine(Path path, const Machine& machine, const double* x, const double* targets, size_t samples,
                 double* scores, uint32_t& noise) {
  const auto run = [&](auto arithmetic) {
    Trainer trainer(machine, arithmetic);
    run_on(path, [&] {
      for (size_t sample = 0; sample < samples; ++sample) {
        const size_t at = sample * machine.outputs;
        trainer.step(x + sample * machine.inputs, targets ? targets + at : nullptr, scores + at, noise);
      }
    });
  };
  if (machine.fixed_width) return run(FixedPoint(machine, noise != 0));
  with_floats(machine.format, [&](auto floats) { run(FloatingPoint<decltype(floats)>{floats}); });
}

void small_floats(Path path, FloatFormat format, FloatOperation operation, const double* a, const double* b,
                  size_t count, double* results) {
  with_floats(format, [&](auto math) {
    const auto each = [&](auto apply) {
      run_on(path, [=] {
        for (size_t i = 0; i < count; ++i) results[i] = apply(a[i], b[i]);
      });
    };
    if (operation == FloatOperation::round) each([math](double x, double) { return math.round(x); });
    if (operation == FloatOperation::add) each([math](double x, double y) { return math.add(x, y); });
    if (operation == FloatOperation::multiply) each([math](double x, double y) { return math.multiply(x, y); });
    if (operation == FloatOperation::divide) each([math](double x, double y) { return math.divide(x, y); });
  });
}

}  // namespace fxnn
