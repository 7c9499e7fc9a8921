"""Builds the C++ extension and finds the packages; everything else is in pyproject.toml."""

import os
import sys
from glob import glob

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import find_namespace_packages, setup

sanitizers = []
if sys.platform == "win32":
    flags = ["/O2", "/bigobj"]
else:
    # Float comparisons only vectorize when they need not raise floating-point traps in order.
    # A fused multiply-add would round once where the specification rounds twice.
    flags = ["-fno-trapping-math", "-ffp-contract=off", "-Wall", "-Wextra"]
    if os.environ.get("FXNN_SANITIZE"):
        # Python's own flags make signed overflow wrap, which would hide it. Optimizing would triple the build's time.
        sanitizers = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        flags += ["-O0", "-g1", "-fno-wrapv", *sanitizers]
    else:
        flags += ["-g0", os.environ.get("FXNN_OPTIMIZE", "-O3")]
    if os.environ.get("FXNN_WERROR"):
        flags.append("-Werror")

# Two packages have their folders at the top level, and are installed inside fxnn.
folders = find_namespace_packages(include=["fxnn", "fxnn.*", "exporters*", "vhdl_gen*"])
packages = [name if name.startswith("fxnn") else f"fxnn.{name}" for name in folders]

ParallelCompile().install()
setup(
    packages=packages,
    ext_modules=[
        Pybind11Extension(
            "fxnn._core",
            sorted(glob("cpp/**/*.cpp", recursive=True)),
            include_dirs=["cpp"],
            depends=sorted(glob("cpp/*/*.h")),
            cxx_std=20,
            extra_compile_args=flags,
            extra_link_args=sanitizers,
        )
    ],
)
