// Binds the core to Python. Only this file and the headers in python/ know of it.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>

#include "calibration/calibration.h"
#include "core/convert.h"
#include "core/shift_add.h"
#include "kernels/dot.h"
#include "kernels/steps.h"
#include "kernels/winograd.h"
#include "learning/learning.h"
#include "python/arrays.h"
#include "python/short_call.h"

namespace py = pybind11;
using namespace fxnn;
using namespace py::literals;

namespace pybind11::detail {

template <>
struct type_caster<int128> {
  PYBIND11_TYPE_CASTER(int128, const_name("int"));

  bool load(handle source, bool) {
    if (!PyLong_Check(source.ptr())) return false;
    const int128 high = (source >> int_(64)).cast<int64_t>();
    value = (high << 64) | PyLong_AsUnsignedLongLongMask(source.ptr());
    return true;
  }
};

// One copy from a numpy array, where the default caster would make a Python object of each element.
template <class Allocator>
struct type_caster<std::vector<int32_t, Allocator>> {
  using Numbers = std::vector<int32_t, Allocator>;
  PYBIND11_TYPE_CASTER(Numbers, const_name("numpy.ndarray"));

  bool load(handle source, bool) {
    const auto values = array_t<int32_t, array::c_style | array::forcecast>::ensure(source);
    if (values) value.assign(values.data(), values.data() + values.size());
    return static_cast<bool>(values);
  }
};

}  // namespace pybind11::detail

namespace {

void encode_array(Path path, const py::array& values, const Format& format, const py::array& codes) {
  const size_t count = values.size();
  const InputData from = input_of(values, count);
  const Codes to = codes_of(codes, count);
  py::gil_scoped_release release;
  std::visit(
      [&](auto data) {
        if constexpr (std::is_same_v<decltype(data), Codes>) {
          requantize(path, data, count, 0, format, to);
        } else {
          encode(path, data, count, format, to);
        }
      },
      from);
}

void decode_array(Path path, const py::array& codes, int frac_bits, py::array_t<double> values) {
  const size_t count = values.size();
  const Codes from = codes_of(codes, count);
  double* to = values.mutable_data();
  py::gil_scoped_release release;
  decode(path, from, count, frac_bits, to);
}

void requantize_array(Path path, const py::array& codes, int frac_bits, const Format& format,
                      const py::array& results) {
  const size_t count = codes.size();
  const Codes from = codes_of(codes, count), to = codes_of(results, count);
  py::gil_scoped_release release;
  requantize(path, from, count, frac_bits, format, to);
}

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// A new flat array, filled by `fill` while other Python threads run.
template <class T, class Fill>
Array<T> computed(size_t count, Fill fill) {
  Array<T> results(count);
  T* data = results.mutable_data();
  {
    py::gil_scoped_release release;
    fill(data);
  }
  return results;
}

void bind_dot(py::module_& module) {
  using Numbers = Aligned<int32_t>;
  py::enum_<Bytes>(module, "Bytes")
      .value("none", Bytes::none)
      .value("unsigned_pairs", Bytes::unsigned_pairs)
      .value("unsigned_inputs", Bytes::unsigned_inputs)
      .value("signed_inputs", Bytes::signed_inputs);
  py::enum_<Products>(module, "Products")
      .value("words", Products::words)
      .value("bytes", Products::bytes)
      .value("bursts", Products::bursts);
  py::enum_<Lanes>(module, "Lanes")
      .value("channels", Lanes::channels)
      .value("halves", Lanes::halves)
      .value("pooled", Lanes::pooled)
      .value("depthwise", Lanes::depthwise)
      .value("sliding", Lanes::sliding);
  py::class_<Kernels>(module, "Kernels")
      .def(py::init([](Path path) { return kernels_of(path); }))
      .def_readonly("lanes", &Kernels::lanes)
      .def_readonly("most_vectors", &Kernels::most_vectors)
      .def_readonly("bytes", &Kernels::bytes);

  py::class_<Scaling>(module, "Scaling").def(py::init<int32_t, Numbers, Numbers, int64_t, Numbers, Numbers, Numbers>());
  py::class_<Converter>(module, "Converter")
      .def(py::init<std::vector<Scaling>, Scaling, size_t, int32_t, int32_t, int32_t>());
  module.def("convert", convert);

  py::class_<DotInput>(module, "DotInput").def(py::init<Numbers, size_t, size_t, size_t, int, int64_t, int64_t>());
  py::class_<DotParts>(module, "DotParts").def(py::init<int, int, size_t, std::vector<int128>>());
  module.def("dot", [](Buffer from, Buffer to, size_t tile_samples, DotInput input, Numbers origins, Numbers taps,
                       size_t group_bytes, size_t pool, Products products, Lanes lanes, size_t vectors, size_t groups,
                       size_t channels, size_t period, Numbers packed, Numbers starts, int carry_shift, size_t burst,
                       std::optional<DotParts> parts, std::optional<Converter> converter) {
    DotWeights weights{products,          lanes,       vectors, groups, channels, period, std::move(packed),
                       std::move(starts), carry_shift, burst};
    return dot(from, to, {input, origins, taps, group_bytes, pool, std::move(weights), parts, converter}, tile_samples);
  });
  module.def("winograd", [](Buffer from, Buffer to, DotInput input, Numbers origins, size_t line, size_t inputs,
                            size_t channels, size_t height, size_t width, Numbers packed, Numbers starts,
                            std::optional<Converter> converter) {
    return winograd(from, to,
                    {input, origins, line, inputs, channels, height, width, std::move(packed), starts, converter});
  });
}

void bind_calibration(py::module_& module) {
  module.attr("MOST_GRAM_ROWS") = kMostGramRows;
  module.def("centred_gram", [](Path path, size_t threads, Array<uint8_t> codes, double scale) {
    const ByteColumns columns{codes.data(), static_cast<size_t>(codes.shape(1)), static_cast<size_t>(codes.shape(0))};
    require(0 < columns.rows && columns.rows <= kMostGramRows, "the matrix has too few or too many rows");
    return computed<float>(columns.count * columns.count,
                           [&](float* gram) { centred_gram(path, threads, columns, scale, gram); });
  });
  py::class_<FloatWeights>(module, "FloatWeights").def(py::init<Aligned<int32_t>, Aligned<int32_t>>());
  module.def("convolve", [](Path path, size_t threads, const FloatWeights& weights, Array<int32_t> origins,
                            Array<int32_t> taps, Array<float> padded, py::array_t<float> sums) {
    const size_t rows = origins.size(), tap_count = taps.size(), channels = sums.size() / rows;
    float* results = sums.mutable_data();
    py::gil_scoped_release release;
    convolve(path, threads, {weights, {origins.data(), rows}, {taps.data(), tap_count}, channels}, padded.data(),
             results);
  });
  module.def("convolve_by_winograd",
             [](Path path, size_t threads, const FloatWeights& weights, Array<float> padded, py::array_t<float> sums) {
               const auto size = [&](int axis) { return static_cast<size_t>(padded.shape(axis)); };
               const FloatImages images{padded.data(), size(0), size(1), size(2), size(3)};
               const size_t channels = sums.shape(3);
               float* results = sums.mutable_data();
               py::gil_scoped_release release;
               convolve_by_winograd(path, threads, weights, images, channels, results);
             });
}

void bind_shift_add(py::module_& module) {
  module.def("shift_add", [](Path path, int function, Array<int64_t> x, Array<int64_t> y, int frac_bits) {
    require(x.size() == y.size(), "the arrays differ in size");
    return computed<int64_t>(x.size(), [&](int64_t* results) {
      shift_add(path, ShiftAdd{function}, x.data(), y.data(), x.size(), frac_bits, results);
    });
  });
  module.def("encode_logarithms", [](Array<double> x, int frac_bits) {
    return computed<int64_t>(x.size(),
                             [&](int64_t* codes) { encode_logarithms(x.data(), x.size(), frac_bits, codes); });
  });
  module.def("log_dot", [](Buffer from, Buffer to, std::vector<int32_t> members, size_t taps, size_t inputs,
                           size_t groups, std::vector<int32_t> weights, int log_frac_bits, std::vector<int128> bias) {
    return log_dot(from, to,
                   {std::move(members), taps, inputs, groups, std::move(weights), log_frac_bits, std::move(bias)});
  });
}

void bind_backprop(py::module_& module) {
  module.def("small_floats", [](Path path, int exponent_bits, int frac_bits, int operation, Array<double> a,
                                Array<double> b) {
    require(a.size() == b.size(), "the arrays differ in size");
    return computed<double>(a.size(), [&](double* results) {
      small_floats(path, {exponent_bits, frac_bits}, FloatOperation{operation}, a.data(), b.data(), a.size(), results);
    });
  });
  module.def("run_machine", [](Path path, std::array<int, 4> format, std::vector<double> taylor, double rate,
                               double momentum, std::array<Array<double>, 4> state, uint32_t noise, Array<double> x,
                               std::optional<Array<double>> targets) {
    const size_t samples = x.shape(0), inputs = x.shape(1), hidden = state[2].shape(0), outputs = state[2].shape(1);
    for (size_t i = 0; i < 4; ++i) data_of(state[i], hidden * (i < 2 ? inputs : outputs));
    if (targets) data_of(*targets, samples * outputs);
    const Machine machine{.format = {format[0], format[1]},
                          .fixed_width = format[2],
                          .wide_width = format[3],
                          .inputs = inputs,
                          .hidden = hidden,
                          .outputs = outputs,
                          .taylor = std::move(taylor),
                          .rate = rate,
                          .momentum = momentum,
                          .w = state[0].mutable_data(),
                          .w_change = state[1].mutable_data(),
                          .v = state[2].mutable_data(),
                          .v_change = state[3].mutable_data()};
    const auto found = computed<double>(samples * outputs, [&](double* scores) {
      run_machine(path, machine, x.data(), targets ? targets->data() : nullptr, samples, scores, noise);
    });
    return std::pair(found, noise);
  });
}

template <size_t kCount>
using ColumnArrays = std::array<Array<int32_t>, kCount>;

template <size_t kCount>
Columns<kCount> columns_of(const ColumnArrays<kCount>& arrays) {
  Columns<kCount> columns;
  for (size_t i = 0; i < kCount; ++i) columns[i] = static_cast<const int32_t*>(data_of(arrays[i], arrays[0].size()));
  return columns;
}

void bind_rule_kernels(py::module_& module) {
  using Setting = std::array<int32_t, 3>;  // The use, the comparison and the scalar.
  module.def("count_conditional", [](Path path, Setting s, const ColumnArrays<4>& in, Counters counters) {
    const Columns<4> columns = columns_of(in);
    py::gil_scoped_release release;
    count_conditional(path, s[0], {s[1], s[2]}, columns, in[0].size(), counters);
    return counters;
  });
  module.def("rule_logic", [](Path path, Setting s, const ColumnArrays<5>& in) {
    return computed<int32_t>(3 * in[0].size(), [&, columns = columns_of(in)](int32_t* flags) {
      rule_logic(path, s[0], {s[1], s[2]}, columns, in[0].size(), flags);
    });
  });
  module.def("increment_conditional", [](Path path, Setting s, const ColumnArrays<3>& in) {
    return computed<int32_t>(in[0].size(), [&, columns = columns_of(in)](int32_t* results) {
      increment_conditional(path, s[0], s[2], columns, in[0].size(), results);
    });
  });
  module.def("logic_then_count", [](Path path, Setting a, Setting b, const ColumnArrays<7>& in, Counters counters) {
    const Columns<7> columns = columns_of(in);
    py::gil_scoped_release release;
    logic_then_count(path, a[0], {a[1], a[2]}, b[0], {b[1], b[2]}, columns, in[0].size(), counters);
    return counters;
  });
}

void run_program(const Program& program, Path path, size_t threads, size_t samples,
                 const std::vector<py::array>& inputs, const std::vector<py::array>& outputs,
                 std::optional<py::array_t<int64_t>> kept) {
  int64_t* memory = kept ? kept->mutable_data() : nullptr;
  std::vector<InputData> from;
  std::vector<Codes> to;
  for (const Input& input : program.inputs()) {
    from.push_back(input_of(inputs.at(from.size()), samples * input.buffer.size));
  }
  for (const Buffer& output : program.outputs()) {
    to.push_back(codes_of(outputs.at(to.size()), samples * output.size));
    require(to.back().type == output.type, "an output has the wrong type");
  }
  py::gil_scoped_release release;
  using Clock = std::chrono::steady_clock;
  auto last_poll = Clock::now();
  program.run(path, threads, samples, from, to, memory, [&] {
    if (Clock::now() - last_poll < std::chrono::milliseconds(100)) return;
    last_poll = Clock::now();
    py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::enum_<Path>(module, "Path")
      .value("portable", Path::portable)
      .value("avx2", Path::avx2)
      .value("avx512bw", Path::avx512bw)
      .value("avx_vnni", Path::avx_vnni)
      .value("avx512", Path::avx512)
      .value("neon", Path::neon)
      .value("neon_dot", Path::neon_dot);
  module.def("can_run", can_run);

  py::class_<Format>(module, "Format")
      .def(py::init([](int width, int frac_bits, bool is_signed, int rounding, int overflow) {
        return Format{width, frac_bits, is_signed, Rounding{rounding}, Overflow{overflow}};
      }));
  module.def("encode_array", encode_array);
  module.def("decode_array", decode_array);
  module.def("requantize_array", requantize_array);

  py::class_<Buffer>(module, "Buffer").def(py::init([](size_t slot, unsigned bytes, size_t size, bool is_unsigned) {
    return Buffer{slot, type_of(bytes, is_unsigned), size};
  }));
  py::class_<Input>(module, "Input").def(py::init<Buffer, Format>());
  py::class_<Step>(module, "Step");
  py::class_<Program>(module, "Program")
      .def(py::init<size_t, std::vector<size_t>, std::vector<Input>, std::vector<Step>, std::vector<Buffer>>())
      .def("run", run_program);
  using Shape = std::vector<py::ssize_t>;
  py::class_<ShortCall>(module, "ShortCall")
      .def(py::init([](const Program& program, Path path, Shape from, Shape to, py::type array_type,
                       py::dtype code_type, double zero_point, double step) {
             return ShortCall{program, path, from, to, array_type, code_type, zero_point, step};
           }),
           py::keep_alive<1, 2>())
      .def("run", &ShortCall::operator());

  module.def("requantize", [](Buffer from, Buffer to, std::vector<int> shifts, int source_bits, Format format,
                              std::optional<int128> low, std::optional<int128> high) {
    return requantize(from, to, {std::move(shifts), source_bits, format, low, high});
  });
  py::class_<RescalePlan>(module, "RescalePlan")
      .def(py::init<std::vector<int64_t>, std::vector<int64_t>, int, std::vector<int>, Format, int64_t, int64_t,
                    int64_t, int, int>());
  module.def("rescale", rescale);
  module.def("offset", offset);
  module.def("threshold", threshold);
  module.def("narrow", narrow);
  module.def("add", add);
  module.def("multiply", multiply);
  module.def("mask", mask);
  module.def("rectify", rectify);
  module.def("lookup", lookup);
  module.def("reduce", reduce);
  module.def("rearrange", rearrange);
  module.def("concatenate", concatenate);
  module.def("slice", slice);
  module.def("embed", embed);
  module.def("matmul", matmul);
  py::class_<Carry>(module, "Carry").def(py::init<Buffer, Buffer, int64_t, size_t>());
  module.def("scan", scan);
  module.def("history", history);
  py::class_<SpectrumPlan>(module, "SpectrumPlan")
      .def(py::init<std::vector<int32_t>, std::vector<int32_t>, std::vector<size_t>, size_t, int, int, int, bool>());
  module.def("spectrum", spectrum);
  module.def("compress", compress);
  module.def("softmax", softmax);
  module.def("argmax", argmax);
  module.def("vote", vote);
  bind_dot(module);
  bind_calibration(module);
  bind_shift_add(module);
  bind_backprop(module);
  bind_rule_kernels(module);
}
