#!/usr/bin/env bash
# Runs the suite in build/coverage, and prints the line coverage of the libraries for Linux. It fails
# under 90%.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/need.sh lcov
find build/coverage -name '*.gcda' -delete
WEFT_TEST_LIBRARIES=-lgcov ctest --test-dir build/coverage -j"$(nproc)" --timeout 300 -E '^toolchain' | tail -n 20
tracefile=build/coverage/coverage.info
lcov --quiet --capture --directory build/coverage --include "$PWD/src/*" --output-file $tracefile
lcov --quiet --list $tracefile
lcov --quiet --summary $tracefile --fail-under-lines 90
