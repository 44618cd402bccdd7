#!/usr/bin/env bash
# The hooks' tests pass on Debian 13's glibc, without being rebuilt.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require ctest patchelf

# The cross toolchain that need-target.sh unpacks includes Debian 13's libc6 for the build machine.
sysroot=$("$root/tools/target-tool.sh" aarch64 sysroot)
glibc_directory=$sysroot/usr/lib/$(uname -m)-linux-gnu
expected_version=2.41
[ -e "$sysroot/installed" ] ||
    { echo "skipped: Debian 13's libc6 is missing; on Debian 12, run tools/need-target.sh aarch64" && exit 77; }
[ -e "$build/libweft-hooks.a" ] || { echo "skipped: this build has no hooks" && exit 77; }

loader=$(echo "$glibc_directory"/ld-linux*)
version=$("$loader" "$glibc_directory/libc.so.6" | grep -oP 'release version \K\d+\.\d+')
[ "$version" = $expected_version ] || fail "$glibc_directory has glibc $version, expected $expected_version"

# The rest of that directory must stay out of the search path: its libstdc++ is older than GCC 16's.
mkdir glibc
ln -s "$glibc_directory"/lib{c,dl,m,pthread,resolv,rt}.so.* glibc

# Copies PROGRAM into the current directory, and makes the copy load Debian 13's glibc. Running the
# loader as a command would instead change /proc/self/exe. Usage: copy_program PROGRAM
copy_program() {
    local copy=$work/${1##*/} rpath libraries name path
    rpath=$(patchelf --print-rpath "$1")
    patchelf --force-rpath --set-rpath "${rpath:+$rpath:}$work/glibc" --output "$copy" "$1"
    patchelf --set-interpreter "$loader" "$copy"
    sed -i "s|\"$1\"|\"$copy\"|g" CTestTestfile.cmake

    libraries=$(LD_TRACE_LOADED_OBJECTS=1 "$copy")
    [[ $libraries = *"$work/glibc/libc.so.6"* ]] || fail "$copy loads another libc.so.6: $libraries"
    while read -r name _ path _; do
        [[ ! -e glibc/$name || $path = "$work/glibc/$name" ]] ||
            fail "$copy loads $path, expected $glibc_directory/$name"
    done <<<"$libraries"
}

pattern='(^|\.)(hooks'
for source in "$root"/tests/hooks/*.c*; do
    pattern+="|$(basename "${source%.*}")"
done
pattern+=')\.'

grep -v '^subdirs(' "$build/tests/CTestTestfile.cmake" >CTestTestfile.cmake
ctest -R "$pattern" --show-only -V | grep 'Test command:' >commands
while read -r path; do
    if patchelf --print-interpreter "$path" &>/dev/null; then copy_program "$path"; fi
done < <(grep -oP "\Q$build/tests/\E[^\" ]+" commands | sort -u)
if ctest -R "$pattern" --show-only -V | grep 'Test command:' | grep -vF "$work/"; then
    fail "these tests would run on the system's glibc"
fi

echo "glibc $version"
ctest -R "$pattern" --output-on-failure --no-tests=error --timeout 120
