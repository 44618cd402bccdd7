#!/usr/bin/env bash
# Builds the peers' benchmark programs into the directory $1, installing the peers if necessary.
set -euo pipefail
source_directory=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
output_directory=$(cd "$1" && pwd)

"$source_directory/../tools/need.sh" python3 fio libboost-context-dev libboost-fiber-dev \
    librust-tokio-dev librust-async-channel-dev librust-rayon-dev libtbb-dev
command -v cargo >/dev/null || "$source_directory/../tools/need.sh" cargo

# Usage: build_cpp_peer NAME LINKER_FLAG...
build_cpp_peer() {
    local source=$source_directory/$1/main.cpp program=$output_directory/bench-$1
    if [ ! -e "$program" ] || [ -n "$(find "$source" "$source_directory"/weft/*.h -newer "$program")" ]; then
        "${CXX:-c++}" -std=c++23 -O3 -DNDEBUG -Wall -Wextra -Werror -o "$program" "$source" "${@:2}" -pthread
    fi
}

# Builds a copy, so that the lock file stays out of the source tree. The crates are Debian's.
# Usage: build_rust_peer NAME
build_rust_peer() {
    cp -rp "$source_directory/$1" "$output_directory/"
    (cd "$output_directory/$1" && cargo build --quiet --release --offline \
        --config 'source.crates-io.replace-with="debian"' \
        --config 'source.debian.directory="/usr/share/cargo/registry"')
    cp "$output_directory/$1/target/release/bench-$1" "$output_directory/"
}

build_cpp_peer boost -l:libboost_fiber.a -l:libboost_context.a
build_cpp_peer onetbb -ltbb
build_rust_peer tokio
build_rust_peer rayon

PATH=$output_directory/go/bin:$PATH
if ! go version 2>/dev/null | grep -qE 'go1\.(2[6-9]|[3-9][0-9])'; then
    if ! command -v micromamba >/dev/null; then
        echo "The benchmarks need Go 1.26 or newer on PATH (see go.dev/dl), or micromamba" \
            "to install it with." >&2
        exit 1
    fi
    micromamba create --quiet -y -p "$output_directory/go" -c conda-forge go-nocgo=1.26
fi
(cd "$source_directory/go" && go build -buildvcs=false -o "$output_directory/bench-go" .)
