#!/usr/bin/env bash
# `make` rejects an old compiler and 0.1's options with instructions, and recovers after an upgrade.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require make gcc g++ clang-22
copy_source_tree

# Writes a compiler that reports another major version. Usage: write_compiler PATH COMPILER MACRO VERSION
write_compiler() {
    printf '#!/bin/sh\nexec %s -w -U%s -D%s=%s "$@"\n' "$(command -v "$2")" "$3" "$3" "$4" >"$1"
    chmod +x "$1"
}

mkdir old
write_compiler old/cc gcc __GNUC__ 15
write_compiler old/clang clang-22 __clang_major__ 21
write_compiler old/c++ g++ __GNUC__ 15
must_fail_with "is Clang 21." make run CC="$work/old/clang"
CXX=$work/old/c++ must_fail_with "needs GCC 16 or clang 22" tools/configure.sh debug
PATH=$work/old:$PATH must_fail_with "needs GCC 16 or clang 22" make run
grep -q "apt-get install clang-22" output || fail "the message does not say what to install"

# Neither a rejected compiler nor an accepted one may stay in the cache when the user changes it.
tools/configure.sh run
CC=clang-22 tools/configure.sh run
grep -q '^CMAKE_C_COMPILER:.*clang-22$' build/run/CMakeCache.txt || fail "CC=clang-22 was ignored"

cross_options=(-G Ninja -DCMAKE_SYSTEM_NAME=Generic -DCMAKE_SYSTEM_PROCESSOR=riscv)
write_compiler old/gcc-12 gcc __GNUC__ 12
write_compiler old/gcc-13 gcc __GNUC__ 13
CC=$work/old/gcc-12 must_fail_with "needs GCC 13 or clang 22" cmake -B cross-12 "${cross_options[@]}"
CC=$work/old/gcc-13 cmake -B cross-13 "${cross_options[@]}" >/dev/null

# A hosted system other than Linux is rejected. Any other system name is an RTOS's.
for system in FreeBSD Windows Darwin; do
    must_fail_with "weft does not support $system" cmake -DCMAKE_SYSTEM_NAME=$system \
        -DCMAKE_CROSSCOMPILING=ON -P cmake/require-system.cmake
done
for system in Generic Generic-ELF FreeRTOS NuttX RTEMS Zephyr; do
    cmake -DCMAKE_SYSTEM_NAME=$system -DCMAKE_CROSSCOMPILING=ON -P cmake/require-system.cmake
done

for option in OPT=-O0 SANITIZE=address VALGRIND=1 CPU=aarch64 CC=weft-cc; do
    must_fail_with "$option: presets replace this" make --dry-run test "$option"
done
