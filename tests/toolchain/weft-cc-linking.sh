#!/usr/bin/env bash
# Under weft-cc, symbols resolve at link time and at run time as they do under cc.
# shellcheck source=tests/toolchain/weft-cc.bash
. "$(dirname "$0")/weft-cc.bash"
require ld.lld-22

# A non-split library that dlopen loads installs a signal handler, which must get SA_ONSTACK.
check_late_handler() {
    cat >plugin.c <<'END'
#include <signal.h>
volatile int handled;
static void handle_signal(int number) { char local; handled = number && (char *)&local; }
void install_handler(void) { signal(SIGUSR1, handle_signal); }
END
    cat >host.c <<'END'
#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void)
{
    ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "install_handler"))();
    unsigned long kernel_action[4];
    return syscall(SYS_rt_sigaction, SIGUSR1, 0, kernel_action, 8) || !(kernel_action[1] & SA_ONSTACK);
}
END
    $WEFT_CC -fPIC -shared plugin.c -o plugin.so
    weft-cc host.c
    ./a.out
    # Loaded after the C library, weft cannot interpose sigaction, so it uses fixed stacks.
    weft-cc -fPIC -shared -Dmain=entry main.c deep.c -o late.so
    sed -i 's/((void.*/return ((int (*)(void))dlsym(dlopen(".\/late.so", RTLD_NOW), "entry"))();/' host.c
    $WEFT_CC host.c
    must_fail_with "raise stack_size" ./a.out
}

# The mock replaces the function for other files, but not for the file that defines it.
check_wrapped_symbols() {
    echo 'int get(void) { return 1; } int get_inside(void) { return get(); }' >real.c
    echo 'int __real_get(void); int __wrap_get(void) { return __real_get() + 1; }' >mock.c
    echo 'int get(void), get_inside(void); int main(void) { return get() != 2 || get_inside() != INSIDE; }' >user.c
    weft-cc -DINSIDE=1 -c real.c mock.c user.c
    weft-cc -fPIC -c real.c -o pic-real.o
    weft-cc -fPIC -c mock.c -o pic-mock.o
    $WEFT_CC -c mock.c -o non-split-mock.o
    local arguments
    while read -ra arguments; do
        weft-cc "${arguments[@]}" user.o
        ./a.out || fail "the wrong function was called with ${arguments[*]}"
    done <<'END'
real.o mock.o -Wl,--wrap=get
real.o mock.o -Xlinker --wrap=get
real.o mock.o -Wl,--wrap -Wl,get
real.o mock.o -Wl,--wrap=get,--wrap=unused,--gc-sections
real.o mock.o -Wl,--wrap=get -static
real.o non-split-mock.o -Wl,--wrap=get
real.o pic-mock.o -Wl,--wrap=get
pic-real.o mock.o -Wl,--wrap=get
END
    # lld wraps the defining file's calls too.
    weft-cc -DINSIDE=2 -B"$(dirname "$(realpath "$(command -v ld.lld-22)")")" -fuse-ld=lld user.c real.o mock.o \
        -Wl,--wrap=get,--wrap=unused
    ./a.out
}

# In a static program, resolvers run before there is thread-local storage.
check_resolvers() {
    cat >resolver.c <<'END'
long count_frames(long depth);
static int get_seven(void) { return 7; }
static int (*resolve(void))(void) { return count_frames(2) == 2 ? get_seven : 0; }
int get_number(void) __attribute__((ifunc("resolve")));
#ifdef __x86_64__
__attribute__((target_clones("default", "arch=x86-64-v3")))
#endif
int decrement(int value) { return value - 1; }
__attribute__((constructor)) static void check_resolved_calls(void) { if (decrement(get_number()) != 6) __builtin_trap(); }
END
    local mode
    for mode in -pie -static -static-pie; do
        weft-cc -O2 $mode main.c deep.c resolver.c
        ./a.out || fail "the program failed with $mode"
    done
}

# dlopen and dlsym find their caller's module from the return address, also across a stack split.
check_caller_module() {
    mkdir -p plugins
    echo 'int plugin;' | $WEFT_CC -xc -fPIC -shared - -o plugins/libplugin.so
    echo 'int next_value;' | $WEFT_CC -xc -fPIC -shared - -o libnext.so
    cat >loader.c <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
long count_frames(long depth)
{
    void *(*volatile open_library)(const char *, int) = dlopen;
    return dlsym(RTLD_NEXT, "next_value") && open_library("libplugin.so", RTLD_NOW) ? depth : 0;
}
END
    local options=("-Wl,--no-as-needed,--enable-new-dtags,-rpath,$work/plugins" ./libnext.so)
    weft-cc -O2 main.c loader.c "${options[@]}"
    ./a.out
    weft-cc -O2 -fPIC -shared loader.c "${options[@]}" -o libloader.so
    weft-cc main.c ./libloader.so -Wl,-rpath-link,.
    ./a.out
}

# The library must precede the C library to replace sigaction, or every stack would be fixed.
check_explicit_c_library() {
    weft-cc main.c deep.c -lc
    ./a.out
    weft-cc -nodefaultlibs main.c deep.c -lc
    ./a.out
}

# The program has its own unwinder, beside the one that the library links.
check_static_unwinder() {
    cat >thrower.cc <<'END'
[[gnu::noinline]] static void throw_value(long value) { throw value; }
long count_frames(long depth)
{
    try { throw_value(depth); } catch (long value) { return value; }
    return 0;
}
END
    weft-c++ -O2 -static-libgcc -static-libstdc++ thrower.cc -xc++ main.c
    ./a.out
}

run_with_each_compiler check_static_unwinder check_late_handler check_wrapped_symbols check_resolvers check_caller_module \
    check_explicit_c_library
