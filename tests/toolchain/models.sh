#!/usr/bin/env bash
# Each Spin model must hold in every interleaving, and fail once any one of its memory orders is weakened.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require spin gcc

# The verifier reads the number of the weakened order when it runs, so it is compiled only once.
build_verifier() {
    spin -DWEAKEN=99 -a "$1" >log || fail "$(cat log)"
    sed -i 's/weakened_order = 99;/weakened_order = atoi(getenv("WEAKEN"));/' pan.c
    gcc -O0 -w -DSAFETY -DCOLLAPSE -DVECTORSZ=2048 pan.c -o pan
}

# Usage: verify_model MODEL WEAKENED
verify_model() {
    # Clearing the default hash table takes longer than most searches. The verifier grows it when needed.
    WEAKEN=$2 ./pan -m100000 -w20 >log
    ! grep -q 'too small\|out of memory\|newest\[.\]+1)<' log || fail "$1 exceeded its bounds: $(cat log)"
}

while read -r model; do
    build_verifier "$model"
    verify_model "$model" 0
    grep -q 'errors: 0' log || fail "$model: $(cat log)"
    states=$(grep -oP '\d+(?= states, stored)' log)
    orders=$(grep -oP 'NEEDS\(\K\d+' "$model" | sort -u)
    for order in $orders; do
        verify_model "$model" "$order"
        grep -q 'errors: 1' log || fail "$model still holds with weakened memory order $order"
    done
    echo "${model#"$root/"}: $states states, and $(wc -w <<<"$orders") memory orders that are each required"
done < <(grep -rl --include='*.pml' proctype "$root/src" | sort)
