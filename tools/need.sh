#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
    echo "Without apt-get, make sure that your system's equivalents are installed: $*" >&2
    exit 0
fi

missing=()
for package in "$@"; do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
echo "Installing ${missing[*]}"

# apt waits for dpkg's lock when given a timeout, but never for the lock on its package lists.
lock_timeout=600
apt_get=("${as_root[@]}" LC_ALL=C apt-get -o DPkg::Lock::Timeout="$lock_timeout")
until errors=$("${apt_get[@]}" update -qq 2>&1); do
    if [[ $errors != *"Could not get lock"*"held by"* ]] || ((SECONDS > lock_timeout)); then
        echo "$errors" >&2
        exit 1
    fi
    sleep 1
done
"${apt_get[@]}" install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
