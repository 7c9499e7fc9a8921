#!/bin/sh
# Tests the paths beyond AVX2 on any x86 processor with AVX2, with the SIMDe library in place of their instructions.
set -eu
python=$(realpath -s "$1")
cache=$PWD/build/emulated
. tools/cross-check.sh

mkdir -p "$cache"
compile_package g++ -fPIC -mavx2 -DFXNN_EMULATE -Wno-psabi -isystem "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')"
g++ -shared "$cache"/objects/*.o -o "$cache/lib/fxnn/_core.so"
export PYTHONPATH="$cache/lib" OPENBLAS_NUM_THREADS=1
"$python" -P -m fxnn --version | grep "engine: avx512 .*avx512bw, avx_vnni"
"$python" -P -m pytest -q -p no:cacheprovider -n 2 tests/engine -k "not ctrl_c"
