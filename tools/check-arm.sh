#!/bin/sh
# Builds fxnn for 64-bit Arm, and runs the engine's tests under qemu with Debian's Arm Python. Further arguments go to pytest.
set -eu
python=$(realpath -s "$1")
shift
cache=$PWD/build/arm
. tools/cross-check.sh

if [ ! -d "$cache/root" ]; then
    # apt keeps a state of its own here, so the machine's packages are not touched.
    mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial" && touch "$cache/apt/status"
    apt="apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=$(id -un)"
    apt="$apt -o Dir::State=$cache/apt -o Dir::State::status=$cache/apt/status -o Dir::Cache=$cache/apt"
    $apt update
    $apt install --yes --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$cache"/apt/archives/*.deb; do dpkg -x "$package" "$cache/unpacked"; done
    mv "$cache/unpacked" "$cache/root"
fi
version=$(readlink "$cache/root/usr/bin/python3" | sed s/python//)
[ "$cache/site" -nt pyproject.toml ] || install_wheels manylinux_2_28_aarch64 manylinux2014_aarch64

compile_package aarch64-linux-gnu-g++ -fPIC -isystem "$cache/root/usr/include/python$version" -idirafter "$cache/root/usr/include"
aarch64-linux-gnu-g++ -shared "$cache"/objects/*.o -o "$cache/lib/fxnn/_core.so"

# The Raspberry Pi 5's processor has the dot-product instructions, and the Pi 4's lacks them.
processor=cortex-a76
there() {
    qemu-aarch64 -cpu $processor -L "$cache/root" -E PYTHONPATH="$cache/lib:$cache/site" -E OPENBLAS_NUM_THREADS=1 \
        "$cache/root/usr/bin/python3" -P "$@"
}
there -m fxnn --version | grep "engine: neon_dot "
(processor=cortex-a72 && there -m fxnn --version) | grep "engine: neon "
compare_exports
[ $# -gt 0 ] || set -- tests/engine/test_kernels.py tests/engine/test_bytes.py tests/engine/test_calibration_kernels.py -k neon_dot
there -m pytest -q -p no:cacheprovider "$@"
