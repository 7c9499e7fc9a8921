# What the checks for other platforms share. They set $python and $cache, and define `there`, which runs the other Python.

# Installs fxnn's dependencies and the test tools into $cache/site, for the platforms named.
install_wheels() {
    rm -rf "$cache/site"
    "$python" - >"$cache/requirements.txt" <<'EOF'
import tomllib

with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["project"]["dependencies"], "pytest", "hypothesis", "colorama", "filelock", sep="\n")
EOF
    # shellcheck disable=SC2046
    "$python" -m pip install --quiet --no-compile --target "$cache/site" --python-version "$version" --only-binary :all: \
        $(printf -- '--platform %s ' "$@") -r "$cache/requirements.txt" 2>"$cache/pip.log" || { cat "$cache/pip.log"; exit 1; }
}

# Copies the package to $cache/lib, and compiles each C++ file there with this command. The kernels get a user's -O3.
compile_package() {
    rm -rf "$cache/lib" "$cache/objects"
    mkdir "$cache/lib" "$cache/objects"
    cp -r fxnn "$cache/lib" && cp -r exporters vhdl_gen "$cache/lib/fxnn" && rm -f "$cache"/lib/fxnn/*.so
    flags="-std=c++20 -fvisibility=hidden -fno-trapping-math -ffp-contract=off -Wall -Wextra -Werror -Icpp"
    flags="$flags -isystem $("$python" -c 'import pybind11; print(pybind11.get_include())')"
    for source in cpp/*.cpp cpp/*/*.cpp; do
        case $source in cpp/vectors/*) level=-O3 ;; cpp/bindings.cpp) level=-O0 ;; *) level=${FXNN_OPTIMIZE:--O1} ;; esac
        echo "$level -c $source -o $cache/objects/$(echo "$source" | tr / _).o"
    done | xargs -L 1 -P 2 "$@" $flags
}

compare_exports() {
    rm -rf "$cache/here" "$cache/there"
    "$python" tools/write_outputs.py "$cache/here"
    there tools/write_outputs.py "$cache/there"
    diff -r "$cache/here" "$cache/there"
    echo "$(find "$cache/there" -type f | wc -l) written files equal this machine's."
}
