#!/usr/bin/env bash
# Checks that both builds of sequences.c print the same results.
# Usage: compare.sh THREAD_PROGRAM FIBER_PROGRAM [EMULATOR...]
set -euo pipefail
expected=$("${@:3}" "$1")
[ "$(wc -l <<<"$expected")" -gt 90 ]
"${@:3}" "$2" | diff <(echo "$expected") -
