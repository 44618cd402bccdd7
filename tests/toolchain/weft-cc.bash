# Sourced by the tests of the installed weft-cc. It writes a program that needs a growable stack.
# shellcheck source=tests/toolchain/common.bash
. "$(dirname "$0")/common.bash"
require gcc g++ clang-22 clang++-22 make ninja
install_weft
unset LD_LIBRARY_PATH
PATH=$work/prefix/bin:$PATH
ulimit -c 0

# It recurses through 30 MB, which only a growable stack allows.
cat >main.c <<'END'
#include "deep.h"
#include <weft/weft.h>
static void *run_recursion(void *unused) { return (void *)count_frames(30000 + (long)unused); }
int main(void)
{
    void *result;
    return weft_run(0, run_recursion, 0, &result) || (long)result != 30000;
}
END
echo 'long count_frames(long depth);' >deep.h
cat >deep.c <<'END'
#include "deep.h"
long count_frames(long depth)
{
    volatile char frame[1000];
    __asm__ volatile("" : : "r"(frame));
    frame[0] = 1;
    return depth ? count_frames(depth - 1) + frame[0] : 0;
}
END

# Runs each named function with gcc as the real compiler, and then with clang.
run_with_each_compiler() {
    local compilers check
    for compilers in gcc:g++ clang-22:clang++-22; do
        export WEFT_CC=${compilers%:*} WEFT_CXX=${compilers#*:}
        for check; do
            echo "$check with $WEFT_CC"
            "$check"
        done
    done
}
