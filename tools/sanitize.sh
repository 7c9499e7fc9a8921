#!/bin/sh
# Builds a copy of the package with the address and undefined-behaviour sanitizers, and runs the core's tests on it.
set -eu
python=$(realpath -s "$1")
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
FXNN_SANITIZE=1 "$python" setup.py --quiet egg_info --egg-base "$copy" build --build-base "$copy/build" --build-lib "$copy/lib"
tests=$PWD/tests
cd "$copy/lib"
# Python itself keeps memory until it ends, which is no leak.
export ASAN_OPTIONS=detect_leaks=0 OPENBLAS_NUM_THREADS=1 PYTHONPATH="$copy/lib"
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export LD_PRELOAD
"$python" -c "import fxnn._core as core, sys; sys.exit(not core.__file__.startswith('$copy'))"
# The paths avx512bw and avx_vnni read and write memory with the very code of avx512 and avx2.
"$python" -m pytest -q -n 2 -p no:cacheprovider "$tests/formats/test_fixed.py" "$tests/engine/test_engines.py" \
    "$tests/graph/test_shift_add.py" "$tests/graph/test_conversions.py" "$tests/engine/test_bytes.py" \
    "$tests/engine/test_kernels.py" "$tests/engine/test_loops.py" "$tests/engine/test_short_calls.py" \
    "$tests/engine/test_calibration_kernels.py" "$tests/network/test_streams.py" \
    "$tests/formats/test_small_floats.py" "$tests/learning/test_backprop.py" "$tests/learning/test_rule_kernels.py" \
    "$tests/learning/test_rule_classifier.py::test_both_engines_give_the_classes_of_the_kernels" \
    -k "not (avx512bw or avx_vnni or ghdl or vhdl or netlist or dsp or accuracy or ctrl_c or command or sweep or as_logic or its_part or read_back or cover_every)"
