#!/usr/bin/env bash
# Every C snippet in the docs compiles and runs. A snippet that tests/docs does not call fails the
# build as an unused function.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc openssl
[ -e "$build/libweft-tls.a" ] || { echo "skipped: weft-tls was not built" && exit 77; }

"$root/tools/snippets.sh" .
for program in program*.c; do
    gcc -std=gnu11 -Wall -Wextra -Werror -I"$root/include" "$program" "$build/libweft.a" -pthread
    ./a.out
done

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem 2>/dev/null
install_weft
build_against "weft-hooks weft-tls" gcc -Wall -Wextra -Werror "${includes[@]}" -I. \
    "$root/tests/docs/snippets.c" "$harness" "$root/tests/support/fibers.c"
test_names=$({ ./a.out || true; } 2>&1 | tail -n +2)
[ -n "$test_names" ] || fail "no test was listed"
for name in $test_names; do
    ./a.out "$name" || fail "$name"
done
