#!/usr/bin/env bash
# A program outside the tree builds against the installed files through pkg-config and through CMake.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require pkg-config cc
install_weft

cp "$root/examples/skynet.c" .
build_against weft cc -O2 skynet.c
readelf -d a.out | grep -qF "[libweft.so.$(pkg-config --modversion weft | cut -d. -f1,2)]" ||
    fail "pkg-config did not give the shared library with this minor version's soname"
./a.out
build_against weft cc -O2 -DWEFT_NO_INLINE skynet.c && ./a.out
build_against weft cc -O2 -std=c11 -DWEFT_NO_INLINE "$root/tests/toolchain/consumer/program.c"
./a.out
build_against weft cc -O2 -static skynet.c && ./a.out
pkg-config --cflags weft | grep -q stack-clash || fail "the stack probe flag is not exported"

cc -O2 -D_FORTIFY_SOURCE=2 -shared -fPIC "$root/tests/hooks/library/library.c" -o "$libdir/libblocking.so"
nm -D "$libdir/libblocking.so" | grep -c '__read_chk\|__poll_chk' | grep -qx 2 || fail "the library does not call both __read_chk and __poll_chk"
build_against weft-hooks cc -Wl,--as-needed "$root/tests/hooks/library/program.c" -lblocking
timeout 60 ./a.out
build_against weft-hooks "$work/prefix/bin/weft-cc" "$root/tests/hooks/library/program.c" -lblocking
timeout 60 ./a.out

cat >coro.c <<'END'
#include <weft/coro.h>
static void *return_argument(void *arg) { return arg; }
int main(void)
{
    weft_coro *coro;
    return weft_coro_new(&coro, 0, return_argument, 0) || weft_coro_resume(coro, 0);
}
END
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(user C CXX)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
find_package(weft 0.2 REQUIRED)
foreach(library weft shared)
  add_executable(with-${library} program.c)
  target_link_libraries(with-${library} weft::${library})
endforeach()
add_executable(with-cxx program.cpp)
target_link_libraries(with-cxx weft::weft)
add_executable(with-context coro.c)
target_link_libraries(with-context weft::context)
END
cp "$root/tests/toolchain/consumer/program.c" .
cp program.c program.cpp
cmake -G Ninja -S . -B user -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build user -- --quiet
user/with-cxx
user/with-weft
user/with-shared
user/with-context

# The exported stack probes must not make clang lose a variadic function's floating-point arguments.
require clang-22
mkdir variadic
cat >variadic/main.c <<'END'
#include <stdarg.h>
#include <stdio.h>
__attribute__((noinline)) static char get_first_digit(const char *format, ...)
{
    char text[100000];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    return text[0];
}
int main(void) { return get_first_digit("%f", 7.5) != '7'; }
END
cat >variadic/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 4.4)
project(variadic C)
find_package(weft REQUIRED)
add_executable(variadic main.c)
target_link_libraries(variadic weft::weft)
END
CC=clang-22 cmake -G Ninja -S variadic -B variadic/build -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_BUILD_TYPE=Release >/dev/null
cmake --build variadic/build -- --quiet
variadic/build/variadic || fail "clang lost a floating-point argument"
