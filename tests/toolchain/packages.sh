#!/usr/bin/env bash
# A program outside the tree builds with FetchContent, against a .deb, and on musl.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc git cpack dpkg-deb musl-gcc /usr/bin/gcc

mkdir origin user
(cd origin && copy_source_tree)
git -C origin init -q -b main
git -C origin add -A
git -C origin -c user.name=test -c user.email=test@localhost commit -qm Everything
cp "$root"/tests/toolchain/consumer/program.c user
cat >user/CMakeLists.txt <<END
cmake_minimum_required(VERSION 4.4)
project(user C)
set(CMAKE_C_STANDARD 11)
include(FetchContent)
FetchContent_Declare(weft GIT_REPOSITORY file://$work/origin GIT_TAG main)
FetchContent_MakeAvailable(weft)
add_executable(program program.c)
target_link_libraries(program weft::weft)
END
cmake -G Ninja -S user -B fetched >/dev/null
cmake --build fetched --target program -- --quiet
fetched/program

# musl-gcc finds none of the system's other libraries. By default it wraps the distribution's GCC.
export REALGCC=gcc
CC=musl-gcc cmake -G Ninja -S user -B musl -DWEFT_URING=OFF -DWEFT_TLS=OFF -DWEFT_WERROR=ON >/dev/null
cmake --build musl --target program -- --quiet
musl/program
musl-gcc -static "${includes[@]}" "$root"/tests/{io/stream,support/{harness,fibers,sockets}}.c musl/_deps/weft-build/libweft.a
./a.out handle_supports_concurrent_reader_and_writer

cpack -G DEB --config "$build/CPackConfig.cmake" -B deb >/dev/null
dpkg-deb -f deb/*.deb Depends | grep -q libc6 || fail "the package names no dependencies"
dpkg-deb -x deb/*.deb unpacked
libdir=$(dirname "$(find "$work/unpacked" -name libweft.a)")
export PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
# The distribution's GCC may be older than the one that weft itself needs.
build_against weft /usr/bin/gcc -std=c11 -Wall -Wextra -Werror user/program.c
./a.out
unpacked/usr/bin/weft-cc -std=c11 user/program.c
./a.out
