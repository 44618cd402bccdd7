#!/usr/bin/env bash
# Debian's Lua source, built unmodified by weft-cc, prints the same output in a fiber as its gcc build does.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require apt-get make gcc clang-22

# apt checks the source against the archive's signature. Its lists go in a directory of their own.
fetch_lua() {
    mkdir -p lists/partial
    # shellcheck disable=SC2016 # these are apt's variables
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' |
        grep -E -m1 '/(debian|ubuntu)/ [a-z]+ ' >sources.list
    local options=(-qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
    apt-get "${options[@]}" update && apt-get "${options[@]}" source --download-only lua5.4 &&
        cp lua5.4_*.orig.tar.gz "$build/lua.tar.gz"
}
[ -e "$build/lua.tar.gz" ] || fetch_lua || { echo "skipped: cannot fetch Lua's source" && exit 77; }

for directory in reference gcc clang-22; do
    mkdir $directory
    tar -xf "$build/lua.tar.gz" -C $directory --strip-components=1
done
cat >in_fiber.c <<'END'
#include <weft/weft.h>
int __real_main(int argc, char **argv);
static int argument_count;
static void *run_main(void *argv) { return (void *)(long)__real_main(argument_count, argv); }
int __wrap_main(int argc, char **argv)
{
    void *status;
    argument_count = argc;
    return weft_run(0, run_main, argv, &status) || status;
}
END
weft_cc=$build/bin/weft-cc
"$weft_cc" -O2 -c in_fiber.c
make -s -C reference/src lua CC=gcc SYSCFLAGS=-DLUA_USE_POSIX
workload=$root/tests/toolchain/workload.lua
reference/src/lua "$workload" 20 >expected
reference/src/lua "$workload" 1 >expected-short
[ "$(wc -l <expected)" -ge 8 ] || fail "the workload printed too little"

for compiler in gcc clang-22; do
    WEFT_CC=$compiler make -s -C $compiler/src lua CC="$weft_cc" SYSCFLAGS=-DLUA_USE_POSIX \
        MYLIBS="$work/in_fiber.o -Wl,--wrap=main"
    $compiler/src/lua "$workload" 20 | diff expected -
    WEFT_TORTURE=1 $compiler/src/lua "$workload" 1 | diff expected-short -
done
