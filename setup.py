"""Builds the C++ extension; everything else is in pyproject.toml."""

import os
import sys
from glob import glob

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

if sys.platform == "win32":
    flags = ["/O2"]
else:
    # Float comparisons only vectorize when they need not raise floating-point traps in order.
    flags = ["-O3", "-fno-trapping-math", "-Wall", "-Wextra"]
    if os.environ.get("FXNN_WERROR"):
        flags.append("-Werror")

ParallelCompile().install()
setup(
    ext_modules=[
        Pybind11Extension(
            "fxnn._core",
            sorted(glob("cpp/*.cpp")),
            depends=sorted(glob("cpp/*.h")),
            cxx_std=20,
            extra_compile_args=flags,
        )
    ]
)
