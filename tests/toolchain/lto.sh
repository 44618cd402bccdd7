#!/usr/bin/env bash
# errno and thread-locals stay correct across switches when LTO optimises the library with the program.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc clang-22 ld.lld-22

mapfile -t sources < <(cat "$build"/{context,scheduler}-sources.txt)
for command in gcc "clang-22 -fuse-ld=lld-22"; do
    read -ra words <<<"$command"
    "${words[@]}" -std=gnu23 -O2 -flto "${includes[@]}" -I"$root/src" "$root"/tests/sched/workers.c \
        "$root"/tests/support/{harness,fibers}.c "${sources[@]}" -pthread
    ./a.out errno_and_thread_locals_are_correct_after_blocking
    ./a.out migratable_fiber_moves_to_worker_of_waker
done
