#!/usr/bin/env bash
# With the distribution's older CMake, each command that configures weft prints what to install.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require make /usr/bin/cmake
if ! /usr/bin/cmake --version | grep -qE 'version (3\.(2[1-9]|3[0-9])|4\.[0-3])\.'; then
    echo "skipped: /usr/bin/cmake is not between 3.21 and 4.3" && exit 77
fi
copy_source_tree

mkdir old
ln -s /usr/bin/cmake old/cmake
for command in "make run" "cmake --preset release" "cmake -B build/manual"; do
    read -ra words <<<"$command"
    PATH=$work/old:$PATH must_fail_with "weft needs CMake 4.4" "${words[@]}"
    grep -q "cmake.org/download" output || fail "$command does not say what to install"
done
