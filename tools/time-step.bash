# Usage: time_step COMMAND...; runs the command, then prints its duration.
time_step() {
    local TIMEFORMAT="== $*: %0lR elapsed, %0lU user, %0lS system"
    echo "== $*"
    time "$@"
}
