#!/usr/bin/env bash
# Prints a command or a property of the toolchain that need-target.sh installs for TARGET.
# Usage: target-tool.sh TARGET gcc|g++|clang|clang++|qemu|triple|sysroot
set -euo pipefail
target=${1-}
tool=${2-}

case $target in
aarch64 | riscv64) triple=$target-linux-gnu ;;
armhf) triple=arm-linux-gnueabihf ;;
rv32imafc | rv32imc) triple=riscv64-unknown-elf ;;
cortex-m | cortex-m3 | cortex-m4f | cortex-m33 | cortex-m55) triple=arm-none-eabi ;;
xtensa-call0 | xtensa-windowed) triple=xtensa-lx106-elf ;;
*) echo "There is no target named '$target'; see docs/porting.md" >&2 && exit 2 ;;
esac

sysroot=${WEFT_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/weft}/trixie/$triple
# Without that directory, the system's own cross packages are used.
prefix=$sysroot
[ -e "$sysroot/installed" ] || prefix=

case $tool in
triple) echo "$triple" ;;
sysroot) echo "$sysroot" ;;
gcc | g++) echo "${prefix:+$prefix/usr/bin/}$triple-$tool" ;;
clang | clang++) echo "$tool-22 --target=$triple${prefix:+ --sysroot=$prefix -B$prefix/usr/$triple/bin}" ;;
qemu)
    case $target in
    # The architected pointer authentication algorithm is very slow to emulate.
    aarch64) echo "qemu-aarch64 -cpu max,pauth-impdef=on -L $prefix/usr/$triple" ;;
    riscv64) echo "qemu-riscv64 -L $prefix/usr/$triple" ;;
    armhf) echo "qemu-arm -L $prefix/usr/$triple" ;;
    *) echo "$target is a board; cmake/qemu-board.cmake has its QEMU command" >&2 && exit 2 ;;
    esac
    ;;
*) echo "There is no tool named '$tool'; expected gcc, g++, clang, clang++, qemu, triple or sysroot" >&2 && exit 2 ;;
esac
