# Starts servers on loopback, with their files in the current directory, and stops them on exit.
# Each set_up_LIBRARY function exports the variables through which LIBRARY.c finds its servers.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/../toolchain/common.bash"

servers=()
trap 'kill -INT "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# Usage: start_server TEXT COMMAND...
# Returns once COMMAND has printed TEXT. Its output goes to the file that `log` then names.
start_server() {
    log=$work/server${#servers[@]}.log
    (trap - INT && exec "${@:2}") >"$log" 2>&1 &
    servers+=($!)
    until grep -qs "$1" "$log"; do
        kill -0 $! 2>/dev/null || fail "$2 did not start: $(cat "$log")"
        sleep 0.05
    done
}

# Usage: start_server_and_export_port VARIABLE COMMAND...
start_server_and_export_port() {
    start_server "listening on" "${@:2}"
    export "$1=$(sed 's/.*://' "$log")"
}

print_server_logs() {
    find "$work" -maxdepth 1 -name 'server*.log' -exec tail -v -n 5 {} +
}

find_free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

create_certificates() {
    require openssl
    openssl genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out key.pem
    for name in trusted untrusted; do
        openssl req -x509 -key key.pem -days 1 -subj /CN=$name -addext subjectAltName=IP:127.0.0.1 -out $name.pem
    done
}

# Prints a verifier for PGPASSWORD with one iteration. The default of 4,096 would dominate a login.
print_scram_verifier() {
    python3 - <<'END'
import base64, hashlib, hmac, os
salt = os.urandom(16)
key = hashlib.pbkdf2_hmac("sha256", os.environb[b"PGPASSWORD"], salt, 1)
stored_key = hashlib.sha256(hmac.digest(key, b"Client Key", "sha256")).digest()
fields = salt, stored_key, hmac.digest(key, b"Server Key", "sha256")
print("SCRAM-SHA-256$1:{}${}:{}".format(*(base64.b64encode(field).decode() for field in fields)))
END
}

set_up_hiredis() {
    require redis-server python3
    REDIS_PORT=$(find_free_port)
    export REDIS_PORT
    start_server "Ready to accept" redis-server --bind 127.0.0.1 --port "$REDIS_PORT" --save '' --tcp-backlog 1024
}

set_up_libpq() {
    PATH=$PATH:$(printf '%s:' /usr/lib/postgresql/*/bin)
    require initdb postgres python3
    local owner=()
    if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root
        owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
        chown nobody .
    fi
    PGPORT=$(find_free_port)
    export PGPORT PGHOST=127.0.0.1 PGUSER=test PGPASSWORD=$RANDOM$RANDOM$RANDOM PGDATABASE=postgres
    export PGSSLMODE=disable PGGSSENCMODE=disable
    print_scram_verifier >verifier
    "${owner[@]}" initdb --no-sync --no-locale -A scram-sha-256 --pwfile verifier -U test data >/dev/null
    # A backend keeps its slot for a while after its client disconnects, so -N covers every login of a run.
    start_server "ready to accept" "${owner[@]}" postgres -D data -h 127.0.0.1 -k "$work" -F -N 400
}

set_up_libcurl() {
    local server=$build/examples/http_server arguments=(site 127.0.0.1:0 300)
    require "$server"
    create_certificates
    mkdir site
    head -c 1000000 /dev/urandom >site/large
    for name in small{0..7}; do
        head -c 40000 /dev/urandom >"site/$name"
    done
    start_server_and_export_port HTTP_PORT "$server" "${arguments[@]}"
    start_server_and_export_port HTTPS_PORT "$server" --tls trusted.pem key.pem "${arguments[@]}"
    start_server_and_export_port UNTRUSTED_PORT "$server" --tls untrusted.pem key.pem "${arguments[@]}"
}

set_up_openssl() {
    create_certificates
    start_server_and_export_port TLS_PORT "$build/tests/clients-tls_server" serve
}
