#!/usr/bin/env bash
# Installs the packages that a preset needs, and configures it in build/PRESET.
# Usage: configure.sh PRESET [CMAKE_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."
preset=$1

packages=(libc6-dev ninja-build liburing-dev libhttp-parser-dev libssl-dev libdw-dev)
# A compiler or CMake that is already on PATH may be newer than the distribution's.
command -v cc >/dev/null || packages+=(gcc)
command -v c++ >/dev/null || packages+=(g++)
command -v cmake >/dev/null || packages+=(cmake)
clang_packages=(clang-22 libclang-rt-22-dev lld-22)
[[ "$* ${CC-}" != *clang-22* ]] || packages+=("${clang_packages[@]}")
targets=()
for word in ${preset//-/ }; do
    case $word in
    default | coverage)
        packages+=("${clang_packages[@]}" pkg-config python3 openssl curl wrk gdb git spin musl-tools
            dpkg-dev file valgrind patchelf)
        targets+=(aarch64)
        ;;
    clang) packages+=("${clang_packages[@]}") ;;
    asan) packages+=(lld) ;;
    valgrind) packages+=(valgrind) ;;
    bench) packages+=(libhiredis-dev redis-server openssl) ;;
    firmware) packages=(ninja-build) ;;
    aarch64 | riscv64 | armhf) targets+=("$word") packages+=(python3) ;;
    esac
done
tools/need.sh "${packages[@]}"
cmake -P cmake/require-cmake.cmake

# CMake caches the compiler, even one that it then rejects. So the cache is reused only after a
# successful run with the same options.
stamp=build/$preset/configure-options
options="$* CC=${CC-} CXX=${CXX-}"
fresh=(--fresh)
[[ ! -e $stamp || $(<"$stamp") != "$options" ]] || fresh=()
rm -f "$stamp"
[ ${#targets[@]} = 0 ] || tools/need-target.sh "${targets[@]}"
cmake --preset "$@" "${fresh[@]}" >/dev/null
echo "$options" >"$stamp"
