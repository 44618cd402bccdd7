# Sourced by each script in this directory, whose first argument is the build directory.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# shellcheck disable=SC2034 # not every script uses these
{
    includes=(-D_GNU_SOURCE -I"$root/include" -I"$root/tests/support")
    harness=$root/tests/support/harness.c
}

fail() {
    echo "failed: $*"
    exit 1
}

require() {
    for tool; do
        command -v "$tool" >/dev/null || { echo "skipped: $tool is not installed" && exit 77; }
        # The suite may have been built by clang, on a system whose GCC cannot compile C23.
        if [[ $tool = @(gcc|g++) ]] && (($("$tool" -dumpversion | cut -d. -f1) < 16)); then
            echo "skipped: $tool is older than version 16" && exit 77
        fi
    done
}

# Runs a command that must fail, with the first argument in its output.
must_fail_with() {
    local text=$1
    shift
    if "$@" >output 2>&1 || ! grep -qF -- "$text" output; then
        cat output
        fail "expected a failure with \"$text\" from: $*"
    fi
}

install_weft() {
    cmake --install "$build" --prefix "$work/prefix" >/dev/null
    libdir=$(dirname "$(find "$work/prefix" -name libweft.a)")
    export PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
}

# Usage: build_against PACKAGE COMPILER ARGUMENTS...
build_against() {
    local flags
    read -ra flags <<<"$(pkg-config --cflags --libs "$1")"
    "${@:2}" "${flags[@]}"
}

# Copies the project into the current directory, to be built without the calling make's settings.
copy_source_tree() {
    cp -r "$root"/{Makefile,CMakeLists.txt,CMakePresets.json,LICENSE,cc,cmake,examples,include,src,tests,tools} .
    unset MAKEFLAGS MAKELEVEL CC CXX PRESET ARGS
}
