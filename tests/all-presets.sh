#!/usr/bin/env bash
# Runs `make TARGET` with a selection of the presets, and stops at the first failure.
# Usage: all-presets.sh build|test
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/suites.bash
. tools/time-step.bash

for preset in default clang asan clang-tsan growable; do
    time_step make "$1" PRESET=$preset
done

# These two matter most for the code that switches, unwinds and scans stacks.
time_step make "$1" PRESET=debug SUITES=$switch_suites,stream,scope,$growable_suites
time_step make "$1" PRESET=valgrind SUITES=$core_suites,stream,fiber_local,stack_trimming
