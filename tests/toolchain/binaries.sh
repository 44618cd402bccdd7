#!/usr/bin/env bash
# Checks the libraries' exported symbols, and the ELF stack and CET properties of libraries and examples.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require readelf nm gcc

unprefixed=$({
    nm -D --defined-only "$build/libweft.so"
    nm -g --defined-only "$build"/libweft{,-context,-asan,-tsan}.a
} | awk 'NF == 3 && $3 !~ /^(weft_|WEFT_)/')
[ -z "$unprefixed" ] || fail "symbols without the prefix: $unprefixed"

# Each function that a topic header declares must be exported, for bindings in other languages.
exported=$(nm -D --defined-only "$build/libweft.so")
grep -hoP --exclude={firmware,tls}.h '^WEFT_API[^(]*\bweft_\w+(?=\()' "$root"/include/weft/*.h |
    grep -oP 'weft_\w+$' >names
[ "$(wc -l <names)" -gt 40 ] || fail "found too few declarations"
while read -r name; do
    grep -qw "$name" <<<"$exported" || fail "$name is not exported"
done <names

# A static link that calls one hook must get all of them, since a shared library may call any.
if [ -e "$build/libweft-hooks.a" ]; then
    ld -r -u nanosleep "$build/libweft-hooks.a" -o hooks.o
    nm hooks.o | grep ' T pthread_mutex_lock$' >/dev/null || fail "a static link omits the lock hooks"
fi

for example in "$root"/examples/*.c; do
    programs+=("$build/examples/$(basename "$example" .c)")
done
for file in "$build/libweft.so" "${programs[@]}"; do
    readelf -lW "$file" | grep GNU_STACK | grep -q ' RW ' || fail "$file has an executable stack"
done

[ "$(uname -m)" = x86_64 ] || exit 0
# A partial link has no start files, which on some systems would clear the CET properties.
gcc -fcf-protection=full "${includes[@]}" -c "$root/examples/skynet.c"
readelf -n skynet.o | grep -q SHSTK || fail "the compiler did not set the SHSTK property"
ld -r skynet.o "$build/libweft.a" -o linked.o
notes=$(readelf -n linked.o "$build/libweft.so")
grep -q IBT <<<"$notes" || fail "weft drops the IBT property"
if grep -q SHSTK <<<"$notes"; then fail "weft has the SHSTK property, but does not support shadow stacks"; fi
gcc skynet.o "$build/libweft.a" -pthread && ./a.out
