#!/usr/bin/env bash
# weft-cc refuses what it cannot make safe, and names the function.
# shellcheck source=tests/toolchain/weft-cc.bash
. "$(dirname "$0")/weft-cc.bash"
[ "$(uname -m)" = x86_64 ] || { echo "skipped: the cases are written for x86-64" && exit 77; }

# Each line has a pattern for the compilers that it applies to, the reason, and the source. With -w,
# no refusal can depend on a warning.
check_refusals() {
    local compilers reason source
    while IFS='|' read -r compilers reason source; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ $WEFT_CC = $compilers ]] || continue
        printf '#include <setjmp.h>\n#include <ucontext.h>\nvoid *p[99];\n%s\n' "$source" >refused.c
        must_fail_with "refused.c: cannot make refused safe for a growable stack: it $reason" weft-cc -w -c refused.c
        [ ! -e refused.o ] || fail "a refused file left an object"
    done <<'END'
*|calls swapcontext|void refused(void) { swapcontext((void *)p, (void *)p); }
*|takes the address of _setjmp|void refused(void) { p[0] = (void *)_setjmp; }
*|holds the address of _setjmp|void *refused[] = {(void *)_setjmp};
*|calls a function that returns twice|__attribute__((returns_twice)) int save(void); void refused(void) { save(); }
*|has inline assembly that makes a call|void refused(void) { __asm__("nop; call elsewhere"); }
*|has inline assembly that jumps to elsewhere|__attribute__((naked)) void refused(void) { __asm__("jmp elsewhere"); }
*|has inline assembly that moves the stack|void refused(void) { __asm__("subq $4096, %rsp"); }
*|has inline assembly that moves the stack|void refused(void) { __asm__("SUBQ $4096, %RSP"); }
*|has inline assembly that moves the stack|void refused(void) { __asm__(".intel_syntax noprefix\nsub rsp, 4096\n.att_syntax"); }
*|has inline assembly that makes a call|void refused(void) { __asm__(".ascii \"#\"; call elsewhere"); }
gcc|has inline assembly that makes a call|void refused(void) { __asm__(".byte '\"'; call elsewhere; .byte '\"'"); }
gcc|has inline assembly that moves the stack|void refused(void) { __asm__(".rept 99\npushq %rax\n.endr"); }
*|lowers the stack pointer in a loop|void refused(void) { __asm__("1: pushq %rax; decl %ecx; jnz 1b"); }
*|moves the stack pointer by an unknown amount|void refused(void) { __asm__("movq %rsp, %rax; subq %rdi, %rax; movq %rax, %rsp"); }
*|has a frame of more than 1 GiB|void refused(void) { volatile char frame[1100 << 20]; frame[0] = 0; }
*|has the attribute no_caller_saved_registers|__attribute__((no_caller_saved_registers, target("general-regs-only"))) void refused(void) {}
*|uses __builtin_|void refused(void) { __builtin_eh_return(0, p[0]); }
gcc|uses __builtin_longjmp|void refused(void) { __builtin_longjmp(p, 1); }
gcc|uses __builtin_apply|void refused(void) { p[0] = __builtin_apply_args(); }
gcc|has a return that a stack split does not support|__attribute__((interrupt, target("general-regs-only"))) void refused(void *frame) {}
gcc|takes the address of a nested function|void refused(int n) { int add(int x) { return x + n; } p[0] = add; }
gcc|calls a label inside a function|__attribute__((function_return("thunk-inline"))) void refused(void) {}
gcc|has a large, realigned frame|void f(void *, ...); __attribute__((preserve_none)) void refused(long a, long b, long c, long d, long e, long g, long h) { _Alignas(64) char v[99999]; f(v, a, b, c, d, e, g, h); }
clang*|is variadic and has a frame of over 512 KiB|void refused(int n, ...) { volatile char a[600000]; __builtin_va_list l; __builtin_va_start(l, n); a[n] = __builtin_va_arg(l, double); }
clang*|uses __builtin_setjmp|int refused(void) { return __builtin_setjmp(p); }
clang*|has the calling convention x86_intrcc|__attribute__((interrupt)) void refused(void *frame) {}
clang*|calls a function whose convention preserves|__attribute__((no_caller_saved_registers)) void f(void); void refused(void) { f(); }
clang*|takes an argument in r11|__attribute__((preserve_none)) long refused(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) { return k; }
clang*|passes an argument in r11|__attribute__((preserve_none)) void f(long, long, long, long, long, long, long, long, long, long, long); void refused(void) { f(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11); }
clang*|calls a function that clobbers its base pointer|__attribute__((preserve_none)) void f(void *, void *); void refused(int n) { _Alignas(64) char a[9], b[n]; f(a, b); }
END
}

check_refused_options() {
    local option
    for option in -fsanitize=undefined,address -pg -m32 -masm=intel; do
        must_fail_with "$option does not work" weft-cc "$option" -c deep.c
    done
    must_fail_with "start files" weft-cc -static -nostartfiles deep.c
    if [[ $WEFT_CC = clang* ]]; then
        must_fail_with "the target is x86_64-unknown-linux-musl" weft-cc --target=x86_64-linux-musl -c deep.c
    fi
}

# In the first two cases -E and -M are the linker's options, so the command still generates code.
check_refusals_follow_planned_jobs() {
    local option
    for option in -E -M; do
        must_fail_with "-fsanitize=address does not work" weft-cc -fsanitize=address -Xlinker $option main.c deep.c
    done
    must_fail_with "-fsanitize=address does not work" weft-cc -fsanitize=address -save-temps -c deep.c
    for option in -E -M -MM -fsyntax-only; do
        weft-cc -fsanitize=address $option main.c deep.c >/dev/null
    done
}

check_retpoline_options_are_refused_by_name() {
    local pairs=(-mfunction-return={thunk-extern,keep}) index
    if [[ $WEFT_CC = clang* ]]; then
        pairs+=(-m{,no-}retpoline -m{,no-}retpoline-external-thunk)
    else
        pairs+=(-mindirect-branch={thunk,keep,thunk-inline,keep} -mfunction-return={thunk,keep})
    fi
    for ((index = 0; index < ${#pairs[@]}; index += 2)); do
        must_fail_with "${pairs[index]} does not work" weft-cc "${pairs[index]}" -c main.c
        weft-cc "${pairs[@]:index:2}" -c main.c
    done
}

check_string_directives_are_not_parsed_as_code() {
    cat >strings.c <<'END'
void f(void) { __asm__(".pushsection .rodata; .ascii \"a; call b\", \"\\\"; call c\"; .popsection"); }
END
    weft-cc -c strings.c
    grep -qaF 'a; call b"; call c' strings.o || fail "the object lacks the directive's strings"
}

# The stack check includes what inline assembly allocates, which no compiler reports.
check_inline_assembly_is_measured() {
    # shellcheck disable=SC2016 # it is an immediate
    echo 'void f(void) { __asm__("movq %rsp, %rax; subq $5000, %rax; movq %rax, %rsp; pushq %rax"); }' >measured.c
    weft-cc -O2 -S measured.c
    grep -qx '.long -5016' measured.s || fail "expected a check for 5016 bytes: $(grep -F '.long -' measured.s)"
}

run_with_each_compiler check_refusals check_refused_options check_refusals_follow_planned_jobs \
    check_retpoline_options_are_refused_by_name check_string_directives_are_not_parsed_as_code \
    check_inline_assembly_is_measured
