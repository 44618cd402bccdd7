#!/usr/bin/env bash
# Checks that a workload's clients get the same results on fibers with the hooks as on threads
# without them. Usage: clients.sh BUILD WORKLOAD
# shellcheck source=tests/clients/servers.bash
. "$(dirname "$0")/servers.bash"
program=$build/tests/clients-$2

# Runs a test of driver.c in a new directory. Usage: run_clients DIRECTORY KIND TEST
run_clients() {
    mkdir "$1"
    TIMEFORMAT="$1: %R s"
    time env -C "$1" "$program-$2" "$3" ||
        fail "$1 exited with status $?"$'\n'"$(print_server_logs)"
}

# Usage: compare_with_threads BACKEND TEST
compare_with_threads() {
    local directory=$2${1:+-$1}
    WEFT_IO=$1 run_clients "$directory" fibers "$2"
    diff threads/results "$directory/results"
}

ulimit -n 8192 || { echo "skipped: the descriptor limit is below 8192" && exit 77; }
if declare -F "set_up_$2" >/dev/null; then
    "set_up_$2"
fi
run_clients threads threads threads
compare_with_threads "" fibers
compare_with_threads epoll fibers_on_one_worker
if [[ $2 != @(libpq|libcurl|openssl) ]]; then # their logins and handshakes take seconds
    compare_with_threads "" fibers_on_one_worker
    WEFT_WORKERS=8 compare_with_threads epoll fibers
fi
