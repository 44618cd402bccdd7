#!/usr/bin/env bash
# Fuzzes the parsers that weft wrote, under ASan and UBSan. WEFT_FUZZ_RUNS sets the number of inputs.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require clang-22 gcc
runs=${WEFT_FUZZ_RUNS:-10000}
compile_fuzzer=(clang-22 -std=gnu23 -O1 -g "-fsanitize=fuzzer,address,undefined" -fno-sanitize-recover=all "${includes[@]}")
"${compile_fuzzer[@]}" -I"$root/src" "$root"/{tests/fuzz,src/io/net}/address.c "$build/libweft-asan.a" -luring \
    -Wl,--wrap=getaddrinfo -o address
# Every source of weft-cc but those that plan and run jobs.
mapfile -t wrapper_sources < <(printf '%s\n' "$root"/cc/*.c | grep -vE '/(main|driver|process|\w*job\w*)\.c$')
"${compile_fuzzer[@]}" "$root/tests/fuzz/wrapper.c" "${wrapper_sources[@]}" -Wl,--wrap=verrx,--wrap=fopen -o wrapper

mkdir addresses wrappers
for seed_input in '0localhost:80' '1:8080' '2[fe80::1%1]:80' '3127.0.0.1:0' '4@name' '5./path'; do
    printf %s "$seed_input" >"addresses/${seed_input:0:1}"
done
printf 'a-c -o x.o -xc - @file -MF d -Wl,x.o\n"a b" \\c.c' >wrappers/arguments
echo 'int g(int, ...); int f(int n) { switch (n) { case 1: return g(1, 2., 3, 4, 5, 6, 7, 8, 9, 10); case 2: __asm__("nop"); }
    return ((int (*)(void))(long)n)(); }' >seed.c
{ printf 0 && gcc -O2 -dP -S seed.c -o -; } >wrappers/gcc
{ printf 4 && clang-22 --target=aarch64-linux-gnu -O2 -S seed.c -o -; } >wrappers/aarch64
{ printf 5 && clang-22 --target=riscv64-linux-gnu -O2 -S seed.c -o -; } >wrappers/riscv
{ printf 6 && clang-22 -O2 -S -mllvm -stop-after=prologepilog seed.c -o -; } >wrappers/report

./address -seed=1 -runs=$((10 * runs)) -max_len=200 addresses 2>log || fail "$(tail -n 40 log)"
# weft-cc frees nothing, so each process runs at most 10,000 inputs.
for ((seed = 1; seed <= (runs + 9999) / 10000; seed++)); do
    ASAN_OPTIONS=detect_leaks=0 ./wrapper -seed=$seed -runs=10000 -timeout=20 -rss_limit_mb=0 wrappers 2>log ||
        fail "$(tail -n 40 log)"
done
