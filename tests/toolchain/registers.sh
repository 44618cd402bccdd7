#!/usr/bin/env bash
# Registers survive a switch with both compilers, at every optimisation level, with LTO and several CPUs.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc clang-22 ld.lld-22

source=$root/tests/context/registers.c
for cc in gcc clang-22; do
    "$cc" -std=gnu23 "${includes[@]}" -c "$harness" -o harness.o
    variants=(-O0 -O1 -O2 -O3 -Os "-O2 -flto" "-O2 -fPIC -fno-omit-frame-pointer"
        "-O2 -fcf-protection=full" "-O3 -march=native")
    [ "$(uname -m)" = x86_64 ] || variants=(-O0 -O2 -O3 "-O2 -flto")
    for variant in "${variants[@]}"; do
        echo "$cc $variant"
        read -ra flags <<<"$variant"
        [ "$cc" = gcc ] || flags+=(-fuse-ld=lld)
        "$cc" -std=gnu23 "${flags[@]}" "${includes[@]}" "$source" harness.o "$build/libweft-context.a" -pthread
        ./a.out switch_preserves_every_register_class
    done
done
[ "$(uname -m)" = x86_64 ] || exit 0

# The CPU may lack AVX-512, so this inspects the assembly: with every register of a class
# clobbered, a live value of that class must be spilled to the stack.
cat >avx512.c <<'END'
#include <weft/context.h>
typedef int vector512 __attribute__((vector_size(64)));
__attribute__((target("avx512f"))) void preserve_across_switch(weft_context *from, weft_context *to)
{
    vector512 vector;
    unsigned short mask;
    __asm__ volatile("" : "=v"(vector), "=k"(mask));
    weft_context_switch_bare(from, to);
    __asm__ volatile("" : : "v"(vector), "k"(mask));
}
END
for command in "gcc -mavx512f" "clang-22 -mavx512f" clang-22 gcc "gcc -DWEFT_NO_INLINE"; do
    read -ra words <<<"$command"
    "${words[@]}" -O2 "${includes[@]}" -S avx512.c
    grep -qE 'vmov.*%zmm[0-9]+, .*\(%r' avx512.s || fail "$command keeps a vector in a register"
    grep -qE 'kmov.*%k[0-7], ' avx512.s || fail "$command keeps a mask in a register"
done

# gcc cannot clobber registers that only a target attribute enables. It must switch out of line in
# such a function and only there, or refuse to compile if it cannot inline the probes.
cat >attribute.c <<'END'
#include <weft/weft.h>
#define FOR_EACH_INDEX(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define LOAD(n) long a##n = values[n], b##n = values[n + 8], c##n = values[n + 16];
#define STORE(n) values[n] = a##n, values[n + 8] = b##n, values[n + 16] = c##n;
ATTRIBUTE void preserve_across_switch(volatile long *values, weft_context *from, weft_context *to)
{
    FOR_EACH_INDEX(LOAD)
    weft_context_switch_bare(from, to);
    FOR_EACH_INDEX(STORE)
}
END
for level in -O0 -Og -O2 -Os; do
    for target in avx512f avx10.1 apxf arch=diamondrapids; do
        gcc "$level" "${includes[@]}" -DATTRIBUTE="__attribute__((target(\"$target\")))" -S attribute.c
        ! grep -q endbr64 attribute.s || fail "gcc $level switches inline under target $target"
    done
done
for flag in -Og -Os -mtune=k8 -march=znver3 -mapxf; do
    gcc -O2 "$flag" "${includes[@]}" -DATTRIBUTE='__attribute__((target("avx2")))' -c attribute.c
    ! nm -u attribute.o | grep -E 'out_of_line|probe' || fail "gcc $flag switches out of line under target avx2"
done
for pair in avx512f:AVX-512 apxf:APX; do
    must_fail_with "${pair#*:} target attribute" gcc -O2 "${includes[@]}" \
        -DATTRIBUTE="__attribute__((optimize(\"wrapv\"), target(\"${pair%:*}\")))" -c attribute.c
done

echo 'int main(void) { return 0; }' >main.c
gcc -O2 "${includes[@]}" -DATTRIBUTE='__attribute__((optimize("O0")))' attribute.c main.c "$build/libweft-context.a"

# After the resume address, no APX register may be read before it is written.
for command in "gcc -mapxf -DATTRIBUTE=" "clang-22 -mapxf -DATTRIBUTE=" "clang-22 -mapx-features=egpr -DATTRIBUTE=" \
    'clang-22 -DATTRIBUTE=__attribute__((target("egpr")))'; do
    read -ra words <<<"$command"
    "${words[@]}" -O2 "${includes[@]}" -S attribute.c
    sed -n '/endbr64/,$p' attribute.s | awk -F'[\t ,]+' '
        $2 == "movq" { count++; if ($3 ~ /^%r(1[6-9]|[23][0-9])$/ && !($3 in written)) stale++; written[$4] }
        END { exit stale || count < 24 }' || fail "$command keeps a value in an APX register"
done

# After the resume address, clang must reload the AMX tile configuration and then the tile.
cat >tile.c <<'END'
#include <immintrin.h>
#include <weft/context.h>
__attribute__((target("amx-int8"))) void preserve_across_switch(char *rows, weft_context *from, weft_context *to)
{
    __tile1024i tile = {16, 64};
    __tile_loadd(&tile, rows, 64);
    weft_context_switch_bare(from, to);
    __tile_stored(rows, 64, tile);
}
END
for variant in -O0 -O1 -O2 -Oz "-O2 -fno-inline" "-O2 -march=sapphirerapids"; do
    read -ra flags <<<"$variant"
    clang-22 "${flags[@]}" "${includes[@]}" -S tile.c
    instructions=$(sed -n '/^\tendbr64/,$p' tile.s | grep -oE 'ldtilecfg|tileloadd|tilestored' | xargs)
    [[ $instructions = "ldtilecfg tileloadd tilestored"* ]] || fail "clang-22 $variant resumes with: $instructions"
done
