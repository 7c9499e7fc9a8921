// Views of numpy's arrays. Callers in fxnn pass aligned, C-contiguous ones in native byte order.
#pragma once

#include <pybind11/numpy.h>

#include "core/program.h"

namespace fxnn {

namespace py = pybind11;

inline void require(bool holds, const char* what) {
  if (!holds) throw py::type_error(what);
}

inline const void* data_of(const py::array& array, size_t size) {
  require(array.flags() & py::array::c_style, "the array is not contiguous");
  require(static_cast<size_t>(array.size()) == size, "the array has the wrong size");
  return array.data();
}

// numpy has no 128-bit integer; such codes travel as 16-byte records.
inline Codes codes_of(const py::array& array, size_t size) {
  const char kind = array.dtype().kind();
  require(kind == 'i' || kind == 'u' || (kind == 'V' && array.itemsize() == 16), "codes are integers");
  return {const_cast<void*>(data_of(array, size)), type_of(array.itemsize(), kind == 'u')};
}

inline InputData input_of(const py::array& array, size_t size) {
  // By size and not by name, since on Windows a long double is a double.
  const auto float_bytes = array.dtype().kind() == 'f' ? array.itemsize() : 0;
  if (float_bytes == 4) return static_cast<const float*>(data_of(array, size));
  if (float_bytes == 8) return static_cast<const double*>(data_of(array, size));
  return codes_of(array, size);
}

}  // namespace fxnn
