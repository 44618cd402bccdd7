#!/usr/bin/env bash
# Every public header and macro compiles without a pedantic warning, for each CPU and language standard.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc clang-22

cat >macros.c <<'END'
#include <weft/weft.h>
#if !WEFT_FIRMWARE
#include <weft/tls.h>
#endif

WEFT_TYPED_CHAN(int_chan, int);

#define NEST_TIMEOUTS(status) WEFT_WITH_TIMEOUT(WEFT_SEC, status) WEFT_WITH_TIMEOUT(WEFT_MS, NULL)
#define PASS_THROUGH(statement) statement

WEFT_BEGIN_DECLS
WEFT_API WEFT_NORETURN void exit_program(void);
WEFT_END_DECLS

int use_macros(int item)
{
    int_chan chan;
    int status = WEFT_CHAN_NEW(&chan, 1) + WEFT_CHAN_SEND(chan, &item) + WEFT_CHAN_RECV(chan, &item) +
                 WEFT_CHAN_TRY_SEND(chan, &item) + WEFT_CHAN_TRY_RECV(chan, &item);
    weft_case cases[] = {WEFT_CASE_SEND(chan, &item), WEFT_CASE_RECV(chan, &item)};
    (void)cases;
    WEFT_WITH_TIMEOUT(WEFT_US, &status) {
        WEFT_WITH_TIMEOUT(WEFT_NEVER, NULL)
            weft_yield();
    }
    if (status)
        NEST_TIMEOUTS(&status) weft_yield();
    else
        weft_yield();
    PASS_THROUGH(WEFT_WITH_TIMEOUT(WEFT_MS, NULL) weft_yield();)
    return status;
}

uint64_t constants[] = {
    WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH, WEFT_STACK_MIN, WEFT_STACK_DEFAULT, WEFT_STACK_MAX,
    WEFT_STACK_LIMIT_DEFAULT, WEFT_STACK_LIMIT_MAX, WEFT_KEYS_MAX, WEFT_WORKERS_MAX, WEFT_NAME_MAX,
#if WEFT_FIRMWARE
    WEFT_ARENA_BASE, WEFT_ARENA_FIBER(1024), WEFT_ARENA_LOCALS, WEFT_ARENA_CORO(0), WEFT_ARENA_CHAN(4, 2),
    WEFT_ARENA_STACK(1024), WEFT_ARENA_BLOCK(1),
#else
    WEFT_STACK_DEFAULT_WITH_HOOKS,
    WEFT_POOL_THREADS, WEFT_ADDRESS_MAX, WEFT_SIGNAL_HANDLES, WEFT_DELAY_BUCKET_LIMIT(1),
#endif
};
END

# A macro that expands to an integer literal needs no use above.
while read -r macro; do
    grep -qw "$macro" macros.c || fail "macros.c does not use $macro"
done < <(grep -ohP '^#define \KWEFT_(?!DETAIL_)\w++(?! \d+\b|$)' "$root"/include/weft/*.h)

commands=("gcc -O2" "clang-22 -O2" "clang-22 -O0" "gcc -DWEFT_NO_INLINE")
for target in riscv32-none-elf thumbv8m.main-none-eabihf; do
    commands+=("clang-22 -O2 --target=$target -ffreestanding -nostdlibinc")
done
for cpu in aarch64 riscv64 armhf; do
    cross_gcc=$("$root/tools/target-tool.sh" $cpu gcc)
    if command -v "$cross_gcc" >/dev/null; then
        commands+=("$cross_gcc -O2" "$("$root/tools/target-tool.sh" $cpu clang) -O2")
    else
        echo "skipped for $cpu: $cross_gcc is not installed"
    fi
done

for command in "${commands[@]}"; do
    for language in "-std=c11" "-std=c23" "-xc++ -std=c++17" "-xc++ -std=c++23"; do
        read -ra words <<<"$command $language"
        "${words[@]}" -Wall -Wextra -Wpedantic -Werror -I"$root/include" -c macros.c || fail "${words[*]}"
    done
done
