#!/usr/bin/env bash
# Each header compiles on its own, and the portable layers need no C library.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc clang-22 g++ clang++-22

strict_flags=(-Wall -Wextra -Wpedantic -Werror -O2 -I"$root/include" -fsyntax-only)
for header in "$root"/include/weft/*.h; do
    echo "#include <weft/$(basename "$header")>" >single_header.c
    if ! grep -q '<weft/io.h>\|<sys/' "$header"; then
        clang-22 --target=riscv32-none-elf -ffreestanding -nostdlibinc -std=c11 "${strict_flags[@]}" single_header.c
        clang++-22 --target=thumbv7m-none-eabi -ffreestanding -nostdlibinc -xc++ "${strict_flags[@]}" single_header.c
    fi
    for cc in gcc clang-22; do
        "$cc" -std=c11 "${strict_flags[@]}" single_header.c
        "$cc" -std=c11 -DWEFT_NO_INLINE "${strict_flags[@]}" single_header.c
    done
    for cxx in g++ clang++-22; do
        "$cxx" -std=c++17 -xc++ "${strict_flags[@]}" single_header.c
    done
    [[ $(basename "$header") =~ ^(common|weft|tls).h$ ]] ||
        grep -qF "$(cat single_header.c)" "$root/include/weft/weft.h" || fail "weft.h leaves out $header"
done

while IFS='|' read -r name flags; do
    read -ra words <<<"$flags"
    must_fail_with "no context switch for this CPU and ABI: $name" \
        clang-22 "${words[@]}" -ffreestanding -nostdlibinc -I"$root/include" -fsyntax-only single_header.c
done <<'END'
PowerPC|--target=powerpc64-linux-gnu
i386|--target=i686-linux-gnu
MIPS|--target=mipsel-linux-gnu
32-bit pointers (x32|--target=x86_64-linux-gnux32
Arm without Thumb-2|--target=thumbv6m-none-eabi
Arm with Helium|--target=thumbv8.1m.main-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard
RISC-V with 16 registers|--target=riscv32-none-elf -D__riscv_32e
x86-64 or aarch64 without Linux|--target=x86_64-none-elf
it needs ELF|--target=x86_64-windows-gnu
END

# A hosted system is never treated as firmware, even on a CPU that firmware supports.
for target in {x86_64,riscv64}-freebsd armv7-netbsd-eabi riscv64-openbsd arm64-apple-macos x86_64-windows-gnu; do
    must_fail_with "weft does not support this operating system" \
        clang-22 --target="$target" -ffreestanding -nostdlibinc -I"$root/include" -fsyntax-only single_header.c
done
for target in riscv32-unknown-rtems thumbv7m-none-eabi; do
    clang-22 --target="$target" -ffreestanding -nostdlibinc -I"$root/include" -fsyntax-only single_header.c
done

mapfile -t sources < <(grep -hE "^$root/src/(base|context|stack|fiber|sched|sync)/" "$build"/{context,scheduler}-sources.txt)
gcc -O2 -ffreestanding -fno-stack-protector -include errno.h -I"$root/include" -I"$root/src" -c "${sources[@]}"
undefined_symbols=$(nm -u ./*.o |
    awk 'NF == 2 && $2 !~ /^(weft_|mem(cpy|set)$|__cxa_get_globals|_GLOBAL_OFFSET|__aarch64_)/')
[ -z "$undefined_symbols" ] || fail "the portable layers call: $undefined_symbols"

cat >typed.c <<'END'
#include <weft/chan.h>
WEFT_TYPED_CHAN(int_chan, int);
int send_item(int_chan chan, ITEM *item) { return WEFT_CHAN_SEND(chan, item); }
END
for command in gcc clang-22 "g++ -xc++"; do
    read -ra words <<<"$command"
    "${words[@]}" "${strict_flags[@]}" -DITEM=int typed.c
    for wrong_type in long unsigned void; do
        must_fail_with error "${words[@]}" -I"$root/include" -fsyntax-only -DITEM=$wrong_type typed.c
    done
done
