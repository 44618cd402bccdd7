#!/usr/bin/env bash
# tools/need.sh waits while another process holds apt's lock, and reports any other error at once.
# apt runs on a private state directory, in which the package is already installed.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require apt-get python3
[ "$(id -u)" = 0 ] || { echo "skipped: sudo would drop APT_CONFIG" && exit 77; }

mkdir -p etc/apt/{apt.conf.d,preferences.d} var/lib/{apt/lists,dpkg} var/cache/apt/archives bin
printf 'Package: weft-test\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n' >var/lib/dpkg/status
touch etc/apt/sources.list
echo "Dir \"$work\"; Dir::State::status \"$work/var/lib/dpkg/status\";" >apt.conf
export APT_CONFIG=$work/apt.conf

# need.sh's first sleep terminates the process that holds the lock, so nothing depends on timing.
coproc python3 -c '
import fcntl, sys
lock = open("var/lib/apt/lists/lock", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()'
read -r <&"${COPROC[0]}"
printf '#!/bin/sh\ntouch "%s/waited"\nkill %s 2>/dev/null || true\n' "$work" "$COPROC_PID" >bin/sleep
chmod +x bin/sleep
PATH=$work/bin:$PATH "$root/tools/need.sh" weft-test
[ -e waited ] || fail "need.sh did not wait for the lock"

echo "not a source" >etc/apt/sources.list
must_fail_with "sources.list" timeout 60 "$root/tools/need.sh" weft-test
