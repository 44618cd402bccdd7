#!/usr/bin/env bash
# tools/check-layers.py accepts a small synthetic tree, and rejects each violation injected into it.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require clang-22 nm cmake python3

check_layers=("$root/tools/check-layers.py" tree)

# Usage: add_source PATH GROUP TEXT. PATH is relative to src/.
add_source() {
    echo "$3" >"tree/src/$1"
    echo "weft_add_sources($2 ${1#*/})" >>"tree/src/${1%%/*}/sources.cmake"
}

# Usage: add_caller PATH GROUP FUNCTION CALLEE. It declares CALLEE itself, with no #include.
add_caller() {
    add_source "$1" "$2" "void $4(void); void $3(void) { $4(); }"
}

# Creates a valid tree, in which sched calls base.
reset_tree() {
    rm -rf tree
    mkdir -p tree/cmake
    cp "$root/cmake/sources.cmake" tree/cmake
    for directory in "$root"/src/*/; do
        mkdir -p "tree/src/$(basename "$directory")"
        touch "tree/src/$(basename "$directory")/sources.cmake"
    done
    add_source base/low.c '"context;firmware"' 'void weft_low(void) {}'
    add_caller sched/high.c '"scheduler;firmware"' weft_high weft_low
}

expect_output() {
    grep -qF -- "$1" output || fail "expected \"$1\" in: $(cat output)"
}

reset_tree
"${check_layers[@]}"

# An upward reference that has no #include, and is not part of a cycle.
reset_tree
add_caller sync/upper.c scheduler weft_upper weft_external
add_caller os/lower.c context weft_lower weft_upper
must_fail_with "upward reference: src/os/lower.c -> src/sync/upper.c: weft_upper" "${check_layers[@]}"
! grep cycle output || fail "a cycle was reported in an acyclic tree"

# Only a declaration in an interface header permits it. A comment or a call there does not.
echo '/* weft_upper(); */ static inline void weft_forward(void) { weft_upper(); }' >tree/src/os/upper_interface.h
must_fail_with "upward reference" "${check_layers[@]}"
echo '[[nodiscard]] int weft_upper(void);' >>tree/src/os/upper_interface.h
"${check_layers[@]}"

# The same applies to an object.
add_source sync/table.c scheduler 'int weft_table[2];'
add_source os/reader.c context 'extern int weft_table[]; int weft_read(void) { return *weft_table; }'
must_fail_with "src/os/reader.c -> src/sync/table.c: weft_table" "${check_layers[@]}"
echo 'extern int weft_table[];' >>tree/src/os/upper_interface.h
"${check_layers[@]}"

# A module cycle in which no files form a cycle.
reset_tree
add_caller base/caller.c context weft_caller weft_high
must_fail_with "module cycle: base, sched" "${check_layers[@]}"
expect_output "base -> sched: weft_high"
! grep "file cycle" output || fail "a file cycle was reported where only modules form one"

# A file cycle within one module, in each group that only one build compiles.
for build_and_group in Linux:hooks growable:segmented firmware:firmware; do
    reset_tree
    group=${build_and_group#*:}
    add_caller stack/first.c "$group" weft_first weft_second
    add_caller stack/second.c "$group" weft_second weft_third
    add_caller stack/third.c "$group" weft_third weft_first
    must_fail_with "[${build_and_group%:*}] file cycle: src/stack/first.c, src/stack/second.c, src/stack/third.c" \
        "${check_layers[@]}"
    expect_output "src/stack/third.c -> src/stack/first.c: weft_first"
done

reset_tree
add_source tls/session.c tls 'void weft_session(void) {}'
add_caller hooks/hook.c hooks weft_hook weft_session
touch tree/src/sched/high.h tree/src/io/unlisted.c
echo '#include "sched/high.h"' | tee tree/src/base/sched_interface.h >tree/src/base/low.h
add_source io/low.c scheduler ''
must_fail_with "upward reference: src/hooks/hook.c -> src/tls/session.c" "${check_layers[@]}"
expect_output "upward #include: src/base/low.h -> src/sched/high.h"
expect_output "no sources.cmake lists src/io/unlisted.c"
expect_output "duplicate file name: src/base/low.c, src/io/low.c"
! grep sched_interface.h output || fail "an interface header's #include was reported"
