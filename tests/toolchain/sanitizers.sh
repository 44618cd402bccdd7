#!/usr/bin/env bash
# Against the installed libraries, sanitizers report injected bugs and nothing else.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require pkg-config gcc clang-22 valgrind
install_weft
source=$root/tests/toolchain/injected_bugs.c
export ASAN_OPTIONS=detect_stack_use_after_return=1

for cc in gcc clang-22; do
    for level in -O0 -O2; do
        echo "$cc $level"
        build_against weft-asan "$cc" -g "$level" -fsanitize=address,undefined \
            -fno-sanitize-recover=all "$source"
        ./a.out nothing
        ./a.out exit_while_parked
        must_fail_with stack-buffer-overflow ./a.out overflow
        must_fail_with "detected memory leaks" ./a.out leak

        build_against weft-tsan "$cc" -g "$level" -fsanitize=thread "$source"
        ./a.out nothing
        must_fail_with "data race" ./a.out race
    done
    build_against weft "$cc" -g -fsanitize=leak "$source"
    # Without ASan the fast unwinder cannot read a fiber's stack, and such blocks count as in use.
    LSAN_OPTIONS=fast_unwind_on_malloc=0 ./a.out exit_while_parked
    LSAN_OPTIONS=fast_unwind_on_malloc=0 must_fail_with "detected memory leaks" ./a.out leak

    must_fail_with must_link_libweft_asan build_against weft "$cc" -fsanitize=address "$source"
    must_fail_with must_link_libweft_tsan build_against weft "$cc" -fsanitize=thread \
        -ffunction-sections -fdata-sections -Wl,--gc-sections "$source"
    must_fail_with must_link_plain_libweft "$cc" -I"$work/prefix/include" "$source" -L"$libdir" \
        -lweft-asan -fsanitize=leak
done

build_against weft gcc -g -O1 "$source"
memcheck=(valgrind --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=definite)
"${memcheck[@]}" ./a.out nothing 2>log || fail "$(cat log)"
if grep -i warning log; then fail "valgrind warned"; fi
must_fail_with "definitely lost" "${memcheck[@]}" ./a.out leak
