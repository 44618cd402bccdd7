#!/usr/bin/env bash
# aarch64 under qemu-user: SVE and SME state, both compilers, and enforced branch protection.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
cross_gcc=$("$root/tools/target-tool.sh" aarch64 gcc)
cross_clang=$("$root/tools/target-tool.sh" aarch64 clang)
read -ra qemu <<<"$("$root/tools/target-tool.sh" aarch64 qemu)"
require "$cross_gcc" qemu-aarch64 clang-22

mapfile -t sources < <(grep '\.c$' "$build/context-sources.txt")
mkdir objects
(cd objects && "$cross_gcc" -std=gnu23 -O2 -fPIC -fvisibility=hidden -mbranch-protection=standard \
    -mno-outline-atomics "${includes[@]}" -I"$root/src" -c "${sources[@]}" \
    "$root"/src/arch/aarch64/*.S)
"$cross_gcc" -std=gnu23 "${includes[@]}" -c "$harness"

for cc in "$cross_gcc" "$cross_clang -Wno-aarch64-sme-attributes"; do
    for variant in "-O0 -DTEST_SME" "-O2 -DTEST_SME" "-O3 -march=armv8.2-a+sve" "-O2 -mbranch-protection=standard" \
        "-O2 -DTEST_SME -march=armv9-a+sme" "-O2 -DTEST_SME -DWEFT_NO_INLINE"; do
        echo "$cc $variant"
        read -ra command <<<"$cc -std=gnu23 $variant"
        "${command[@]}" "${includes[@]}" "$root/tests/context/registers.c" harness.o objects/*.o
        "${qemu[@]}" ./a.out switch_preserves_every_register_class
    done
done

# A CPU without SME must not execute its instructions.
"$cross_gcc" -std=gnu23 -O2 "${includes[@]}" "$root/tests/context/cleanup_chain.c" harness.o objects/*.o
"${qemu[@]}" -cpu cortex-a72 ./a.out try_returns_result_or_error_after_running_handlers

# Another context may change FFR, so a read after the switch cannot be replaced by the value set before.
cat >ffr.c <<'END'
#include <arm_sve.h>
#include <weft/context.h>
svbool_t read_ffr(weft_context *from, weft_context *to)
{
    svsetffr();
    weft_arch_switch(from, to, 0);
    return svrdffr();
}
END
"$cross_gcc" -O2 -march=armv8.2-a+sve "${includes[@]}" -S ffr.c
sed -n '/hint #36/,$p' ffr.s | grep -q rdffr || fail "gcc assumes that a switch preserves FFR"

# Debian's start files drop the BTI note, so only a library without them has it enforced.
cat >bti.c <<'END'
#include <weft/coro.h>
void *__dso_handle;
static void *yield_once(void *value) { return weft_coro_yield(value); }
int run(void)
{
    weft_coro *coro;
    return weft_coro_new(&coro, 0, yield_once, 0) || !weft_coro_resume(coro, 0) || weft_coro_resume(coro, 0);
}
int pthread_atfork(void (*a)(void), void (*b)(void), void (*c)(void)) { return !(a && b && c); }
END
"$cross_gcc" -O2 -fPIC -mbranch-protection=standard "${includes[@]}" -shared -nostartfiles \
    -Wl,-z,now bti.c objects/*.o -o libbti.so
readelf -n libbti.so | grep -q BTI || fail "the library lost its BTI note"
echo 'int run(void); int main(void) { return run(); }' >main.c
"$cross_gcc" main.c -L. -lbti -Wl,-rpath,"$work"
"${qemu[@]}" ./a.out
