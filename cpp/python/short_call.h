// A program with one input and one output, for calls of a few samples. Python's checks would take longer than they do.
// It gives None for whatever is unusual, and leaves that to the general way and its messages.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "core/convert.h"
#include "python/arrays.h"

namespace fxnn {

struct ShortCall {
  const Program& program;
  Path path;
  std::vector<py::ssize_t> input_shape, output_shape;  // Of one sample.
  py::type array_type;                                 // numpy.ndarray, since a subclass may hold a mask.
  py::dtype code_type;
  double zero_point, step;  // Of the output.

  // Integers give codes, and floats give real values.
  py::object operator()(py::handle given, bool are_codes, std::optional<py::array_t<int64_t>> kept) const {
    if (!py::type::handle_of(given).is(array_type)) return py::none();
    const auto x = py::reinterpret_borrow<py::array>(given);
    if (!is_plain(x, are_codes)) return py::none();
    const InputData data = input_of(x, x.size());
    if (!holds_only_valid(path, data, x.size(), program.inputs()[0].format)) return py::none();

    std::vector<py::ssize_t> shape{x.shape(0)};
    shape.insert(shape.end(), output_shape.begin(), output_shape.end());
    py::array results(are_codes ? code_type : py::dtype::of<double>(), std::move(shape));
    const size_t samples = x.shape(0), count = results.size();
    const Codes to = are_codes ? codes_of(results, count) : Codes{results.mutable_data(), {}};
    int64_t* memory = kept ? kept->mutable_data() : nullptr;
    {
      py::gil_scoped_release release;
      program.run_once(path, samples, data, memory, [&](Codes codes) {
        visit_storage(codes.type, [&]<class T>(T) {
          const T* found = codes.as<T>();
          if (are_codes) return store(path, found, count, to);
          if constexpr (sizeof(T) <= 8) {
            for (size_t i = 0; i < count; ++i) to.as<double>()[i] = (static_cast<double>(found[i]) - zero_point) * step;
          }
        });
      });
    }
    return results;
  }

  bool is_plain(const py::array& x, bool are_codes) const {
    const py::dtype type = x.dtype();
    const char kind = type.kind();
    const bool has_type = are_codes ? kind == 'i' || kind == 'u' : type.char_() == 'f' || type.char_() == 'd';
    const bool is_native = (type.byteorder() == '=' || type.byteorder() == '|') && (x.flags() & py::array::c_style);
    if (!has_type || !is_native || reinterpret_cast<uintptr_t>(x.data()) % x.itemsize()) return false;
    if (static_cast<size_t>(x.ndim()) != input_shape.size() + 1) return false;
    const size_t samples = x.shape(0);
    return 0 < samples && samples <= program.tile_samples() &&
           std::ranges::equal(input_shape, std::span(x.shape() + 1, input_shape.size()));
  }
};

}  // namespace fxnn
