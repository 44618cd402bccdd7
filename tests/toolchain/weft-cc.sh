#!/usr/bin/env bash
# The installed weft-cc is a drop-in replacement for cc, with gcc and with clang.
# shellcheck source=tests/toolchain/weft-cc.bash
. "$(dirname "$0")/weft-cc.bash"

check_flags() {
    weft-cc -O2 main.c deep.c
    ./a.out
    weft-cc -c -g -MD main.c deep.c
    weft-cc main.o deep.o -lweft -o program
    ./program
    grep -q '^deep.o: deep.c' deep.d || fail "the dependency file is wrong"
    weft-cc -MMD -MP -MF 'other deps' -MT goal -O3 -flto -c deep.c -o'with space.o'
    grep -q '^goal: deep.c deep.h' 'other deps' || fail "-MF or -MT was lost"
    printf '%s\n' 'main.o "with space.o" @inner' >outer && echo "-o 'from file'" >inner
    weft-cc @outer
    './from file'
    weft-cc -S deep.c
    weft-cc main.o deep.s
    ./a.out
    weft-cc -S -o - deep.c | grep -c weft.split >/dev/null || fail "-S gave non-split code"
    weft-cc -xc -c - -o piped.o <deep.c
    weft-cc main.o piped.o
    ./a.out
    weft-cc -xc -I. -c <(cat deep.c) -o piped.o
    weft-cc main.o piped.o
    ./a.out
    weft-cc -g -save-temps -Werror -c main.c 2>output
    [ ! -s output ] || fail "$(cat output)"
    weft-cc -c deep.c -o /dev/null
    [ -c /dev/null ]
    weft-cc -E main.c | grep -c weft_detail_pause_splitting >/dev/null || fail "-E differs from -c"
    weft-cc -no-pie -fno-pie -Os main.c deep.c
    ./a.out
    weft-cc -static -O2 main.c deep.c
    ./a.out
    ar rcs libdeep.a deep.o
    weft-cc main.o -L. -ldeep
    ./a.out
    rm libdeep.a
    weft-cc -fPIC -shared -O2 deep.c -o libdeep.so
    weft-cc main.o ./libdeep.so
    ./a.out
    rm libdeep.so
    weft-c++ -xc++ main.c deep.c
    ./a.out
    weft-cc --version >actual
    $WEFT_CC --version | cmp - actual
    weft-cc -O2 -pipe -save-temps=obj -w main.c deep.c 2>/dev/null
    ./a.out
    weft-cc -O2 -pipe -fsanitize=address -fno-sanitize=all '-DTEXT="a, b"' -D$'LINES=a\nb' -w main.c deep.c
    ./a.out
    weft-cc -r deep.o main.o -o combined.o
    weft-cc combined.o
    ./a.out
    mkdir -p 'scratch, 1'
    TMPDIR="$work/scratch, 1" weft-cc main.c deep.c
    rmdir 'scratch, 1' || fail "a temporary file was left behind"
}

check_missing_tmpdir_falls_back() {
    TMPDIR=$work/absent weft-cc main.c deep.c
    ./a.out
}

check_piped_response_files() {
    rm -f piped nested
    weft-cc @<(echo main.c deep.c -o piped)
    ./piped
    echo main.c @/dev/stdin >outer
    echo deep.c -o nested | weft-cc @outer
    ./nested
}

check_diagnostics() {
    echo 'int f(void) { int unused; return missing; }' >wrong.c
    local expected_status=0 status=0
    $WEFT_CC -Wall -c wrong.c 2>expected || expected_status=$?
    weft-cc -Wall -c wrong.c deep.c 2>output || status=$?
    [[ $status = "$expected_status" && ! -e wrong.o ]] || fail "the status is $status, expected $expected_status"
    diff expected output
    sed -i s/missing/0/ wrong.c
    $WEFT_CC -Wall -c wrong.c 2>expected
    weft-cc -Wall -c wrong.c 2>output
    rm wrong.o
    diff expected output
    weft-cc wrong.c deep.c -lmissing -o absent 2>output && fail "a link with a missing library succeeded"
    [ ! -e absent ] || fail "a failed link left its output"
    echo >empty.s
    weft-cc -Werror -c empty.s
    weft-c++ -Werror -Wnon-virtual-dtor -xc++ main.c deep.c
    [[ $WEFT_CC = clang* ]] || weft-cc -O2 -fhardened -Werror main.c deep.c
    must_fail_with "no input files" weft-cc
    must_fail_with absent.c weft-cc -c absent.c
    must_fail_with -fnonsense weft-cc -fnonsense -c deep.c
    must_fail_with "-fsanitize=address does not work" weft-cc -fsanitize=address -c deep.c
    must_fail_with "overwrite the source" weft-cc -c deep.c -o ./deep.c
    must_fail_with "nest more than" weft-cc "@$(echo @loop >loop && echo loop)"
    WEFT_CC=true must_fail_with "neither gcc nor clang" weft-cc -c deep.c
    WEFT_CC=absent-cc must_fail_with "cannot run absent-cc" weft-cc -c deep.c
}

# The auxiliary files of a compilation and of its program have the same names as without weft-cc.
check_side_files() {
    local options=(--coverage -fprofile-generate=. "-g -gsplit-dwarf" -MMD -fstack-usage -save-temps)
    [[ $WEFT_CC != clang* ]] || options+=("-MJ commands.json" -ftime-trace)
    echo 'int main(void) { return 0; }' >trivial.c
    local option words compiler
    for option in "${options[@]}"; do
        read -ra words <<<"$option"
        for compiler in "$WEFT_CC" weft-cc; do
            rm -rf side && mkdir -p side/out
            (cd side && "$compiler" "${words[@]}" ../trivial.c -o out/linked && out/linked &&
                "$compiler" "${words[@]}" -c ../trivial.c -o out/object.o &&
                find . -type f | sed -E 's/_[0-9]+_0.profraw/.profraw/' | sort) >"$compiler.files"
        done
        diff "$WEFT_CC.files" weft-cc.files || fail "the files differ with $option"
    done
}

# Every input that the compiler treats as a source gets stack checks. Without them, the fiber overflows.
check_languages() {
    cp deep.c deep.unknown
    weft-cc main.c -xc deep.unknown
    ./a.out
    weft-cc -E deep.c -o deep.i
    weft-cc main.c deep.i
    ./a.out
    if [[ $WEFT_CC = clang* ]]; then
        $WEFT_CC -S -emit-llvm deep.c
        weft-cc main.c deep.ll
        ./a.out
        weft-cc deep.h -o deep.pch
        weft-cc -include-pch deep.pch main.c deep.c
    else
        weft-cc deep.h
        weft-cc -Werror=invalid-pch -H main.c deep.c 2>output
        grep -q '^! deep.h.gch' output || fail "the precompiled header was not used"
        rm deep.h.gch
    fi
    ./a.out
}

check_build_systems() {
    rm -rf ./*.o user
    printf 'program: main.o deep.o\n\t%s\n' "\$(CC) \$^ -o \$@" >Makefile
    make -s CC=weft-cc program
    ./program
    cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 4.4)
project(user C CXX)
find_package(weft REQUIRED)
add_library(deep SHARED deep.c)
add_executable(program main.c)
target_link_libraries(program deep weft::weft)
find_library(MATH_LIBRARY m REQUIRED) # through the directories that CMake reads from `cc -v`

add_executable(importer importer.cc)
target_sources(importer PRIVATE FILE_SET CXX_MODULES FILES recursion.cppm)
target_compile_features(importer PRIVATE cxx_std_20)
END
    { printf 'export module recursion;\nexport ' && tail -n +2 deep.c; } >recursion.cppm
    sed 's/#include "deep.h"//; s/^static/import recursion;\n&/' main.c >importer.cc
    # clang-scan-deps does not run weft-c++; see docs/growable.md.
    [[ $WEFT_CC != clang* ]] || local -x CXXFLAGS=-I$work/prefix/include
    CC=weft-cc CXX=weft-c++ cmake -G Ninja -S . -B user -DCMAKE_BUILD_TYPE=Release >/dev/null
    cmake --build user >output || fail "$(cat output)"
    user/program
    user/importer
}

run_with_each_compiler check_flags check_missing_tmpdir_falls_back check_piped_response_files check_diagnostics \
    check_side_files check_languages check_build_systems
