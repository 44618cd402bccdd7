#!/usr/bin/env bash
# Checks that the runtime does not call through its own hooks: no object of libweft may reference a
# symbol that libweft-hooks defines, except those listed here. src/os/syscall.h has the replacements.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require nm
[ -e "$build/libweft-hooks.a" ] || { echo "skipped: libweft-hooks is not built" && exit 77; }

# Each entry is a regular expression for "OBJECT SYMBOL".
allowed=(
    # The hook moves hooked calls that wait on weft_fd's descriptor to a duplicate. It never parks.
    'handle\.c\.o close'
    # Not a system call. It runs on a pool thread, where the hook calls the C library directly.
    'resolver\.c\.o getaddrinfo'
    # The global lock, which the hooks recognise by its address and never park on.
    'fork\.c\.o pthread_mutex_(un)?lock'
    # Not a system call. The hook parks only while another fiber runs the same initialiser.
    '[a-z_]+\.c\.o pthread_once'
    # The debugging tools use stdio, whose streams only fclose can free. Neither hook parks.
    '[a-z_]+\.c\.o fclose'
    # These run on the debugging tools' own threads, or in a signal handler, where no hook parks.
    '(dump|fiber_printer|fiber_snapshot|symbolizer|watchdog)\.c\.o (fflush|fprintf|fputc|fputs|fwrite)'
    '(thread_sampler|watchdog)\.c\.o sem_(post|timedwait|wait)'
    # These hooks park only for a file lock, which the runtime does not take.
    '[a-z_]+\.c\.o (fcntl64|ioctl|pthread_sigmask|setsockopt)'
    # The hook passes on a join that has no timeout.
    'thread\.c\.o pthread_timedjoin_np'
    # The hook passes on every call but a futex call, and those that have WEFT_FUTEX_BITSET.
    '[a-z_]+\.c\.o syscall'
    # The library for growable stacks must see every handler, and the hooks only add SA_ONSTACK.
    '[a-z_]+\.c\.o (sigaction|signal)'
)

nm -g --defined-only "$build/libweft-hooks.a" | awk 'NF == 3 { print $3 }' | sort -u >hooked
grep -qx recv hooked || fail "libweft-hooks.a does not define recv"
# A line of `nm -A -u` is "ARCHIVE:OBJECT: U SYMBOL".
nm -A -u "$build/libweft.a" | awk 'NR == FNR { hooked[$1]; next }
    $NF in hooked { count = split($1, path, ":"); print path[count - 1], $NF }' hooked - >references
grep -qx 'handle.c.o close' references || fail "found no reference to close in handle.c.o"
unexpected=$(grep -vxEf <(printf '%s\n' "${allowed[@]}") references || true)
[ -z "$unexpected" ] || fail "libweft references symbols that libweft-hooks defines: $unexpected"
