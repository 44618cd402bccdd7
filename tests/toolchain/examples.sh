#!/usr/bin/env bash
# The examples print the expected results, with and without kernel guard regions.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"

check_line_count() {
    local expected
    expected=$(find "$1/" -type f -exec cat {} + | wc -l)
    "$build/examples/count_lines" "$1" | tee output
    [ "$(cut -d' ' -f1 output)" = "$expected" ] || fail "wc -l counts $expected"
}

mkdir -p "special_files/a b/empty"
printf 'one\ntwo\nno newline' >"special_files/a b/-file"
seq 100000 >special_files/large
ln -s .. "special_files/a b/loop"
mkfifo special_files/pipe
ln -s special_files link

for guard in regions mprotect; do
    export WEFT_GUARD=$guard
    check_line_count /usr/include
    check_line_count link
    "$build/examples/skynet" | grep 499999500000
done
must_fail_with "No such file" "$build/examples/count_lines" missing

for workers in 1 4; do
    export WEFT_WORKERS=$workers
    "$build/examples/worker_pool" | grep "17984 primes"
    "$build/examples/pipeline" | grep 333833500
    "$build/examples/first_answer" | grep near
    "$build/examples/merge_sort" | grep "sorted 200000 values"
    [ "$("$build/examples/shutdown" | grep -c "saved its state")" = 2 ] || fail "state was not saved"
done
