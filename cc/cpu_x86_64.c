/* The instruction decoder and the code templates for x86-64. */
#include "cpu.h"

#include "../src/base/split_stack_abi.h"
#include "decoder.h"

#include <ctype.h>
#include <stdlib.h>

static int parse_register(const char *name)
{
    static const char *const legacy_names[] = {
        "[re]ax a[xlh]", "[re]cx c[xlh]", "[re]dx d[xlh]", "[re]bx b[xlh]",
        "[re]sp sp spl", "[re]bp bp bpl", "[re]si si sil", "[re]di di dil",
    };
    if (name[0] != '%' || strchr("xyzk", name[1]))
        return NO_REGISTER;
    name++;
    for (int i = 0; i < 8 && !isdigit((unsigned char)name[1]); i++) {
        if (matches_any(name, legacy_names[i]))
            return i == 4 ? STACK_POINTER : i;
    }
    return *name == 'r' ? parse_register_number(name + 1, STACK_POINTER) : NO_REGISTER;
}

static effect decode_instruction(const cpu *cpu, const statement *instruction)
{
    constexpr int FRAME_POINTER = 5;
    statement unprefixed = *instruction;
    while (matches_any(unprefixed.operation, "lock rep* notrack bnd {*}") && *unprefixed.operands)
        unprefixed = parse_statement(cpu, unprefixed.operands);
    const char *mnemonic = unprefixed.operation;
    operand_list list = parse_operands(unprefixed.operands, parse_register);
    effect effect = make_default_effect(unprefixed.operands, parse_register);
    set_flow(&effect, cpu, &unprefixed, list.text[0]);
    operand source = list.value[0];
    operand last = list.value[list.count ? list.count - 1 : 0];
    operand address = parse_based_address(list.text[0], parse_register);
    bool is_wide = list.count > 1 && matches_any(list.text[list.count - 1], "%r?? %r[89]") &&
                   !matches_any(list.text[list.count - 1], "%r[89][dwb]");

    if (matches_any(mnemonic, "push*")) {
        effect.stack_change = starts_with(mnemonic, "push2") ? -16 : -8;
    } else if (matches_any(mnemonic, "pop pop[qwp2] pop2p popf*") && last.index != STACK_POINTER) {
        effect.stack_change = starts_with(mnemonic, "pop2") ? 16 : 8;
    } else if (matches_any(mnemonic, "leave leaveq")) {
        set_operation(&effect, ADD, STACK_POINTER, (operand){FRAME_POINTER, 0}, make_immediate(8));
        effect.clobbered = 1 << FRAME_POINTER;
    } else if (matches_any(mnemonic, "cmp cmpq test testq")) {
        set_operation(&effect, COMPARE, NO_REGISTER, source, last);
    } else if (is_wide && matches_any(mnemonic, "lea leaq") && address.index >= 0) {
        set_operation(&effect, ADD, last.index, (operand){address.index, 0},
                      make_immediate(address.immediate));
    } else if (is_wide && matches_any(mnemonic, "mov movq")) {
        bool is_load = source.index < 0 && list.text[0][0] != '$';
        set_operation(&effect, is_load ? LOAD : ADD, last.index, source, make_immediate(0));
    } else if (is_wide && matches_any(mnemonic, "add addq sub subq and andq")) {
        operation operation = mnemonic[0] == 's' ? SUBTRACT : mnemonic[1] == 'd' ? ADD : AND;
        /* A bare number is an address. */
        if (source.index == IMMEDIATE && list.text[0][0] != '$')
            source.index = NO_REGISTER;
        set_operation(&effect, operation, last.index, list.value[1], source);
    } else if (matches_any(unprefixed.operands, "$0,?%sp $0,?%spl %sp,?%sp %spl,?%spl") &&
               matches_any(mnemonic, "mov[bw] xor[bw]")) {
        /* gcc aligns to 256 or 65,536 bytes by clearing the low bits. */
        set_operation(&effect, AND, STACK_POINTER, last,
                      make_immediate(mnemonic[3] == 'b' ? -0x100 : -0x10000));
    } else if (last.index == STACK_POINTER || matches_any(mnemonic, "enter*") ||
               (source.index == STACK_POINTER && matches_any(mnemonic, "xchg* xadd*"))) {
        effect.operation = UNKNOWN_OPERATION;
        effect.destination = STACK_POINTER;
    }
    if (!starts_with(mnemonic, "lea"))
        read_stack_offset(&effect, &list, parse_register);
    return effect;
}

/* clang-format off */
static const char runtime[] = {
#embed "runtime/x86_64.s" suffix(, 0)
};

#define STRINGIFY(value) #value
#define STRINGIFY_EXPANDED(value) STRINGIFY(value)
#define STACK_LIMIT "%fs:" STRINGIFY_EXPANDED(WEFT_X86_64_LIMIT_SLOT)

const cpu x86_64_cpu = {
    .triples = "x86_64-*",
    .comment = "#",
    .flags = "-mno-red-zone -fcf-protection=none -fstack-clash-protection",
    /* clang does not say which calls return, so the frame analysis needs all of them at the same
     * depth. The probe size is that of a guard region, so the probe loops that stack_probe_bugs.c
     * refuses are rare. */
    .clang_flags = "-mllvm -no-x86-call-frame-opt -mstack-probe-size=65536",
    .return_address_size = 8,
    .decode = decode_instruction,
    .calls = "call callq",
    .jumps = "jmp jmpq",
    .branches = "j* loop* xbegin",
    .returns = "ret retq",
    .indirect = "*:[*]*",
    .stack_pointer_names = "7 %rsp rsp",
    .conventions = "fastcc win64cc x86_64_sysvcc swiftcc preserve_*cc",
    .saved_register_sets =
        "csr_64 csr_win64 csr_win64_nosse csr_64_noneregs csr_64_rt_* csr_64_swifterror",
    .scratch_register = "r11",
    /* leaq -{1}(%rsp), %r11, with a redundant segment prefix that identifies split-stack code. */
    .stack_check = ".byte 0x36, 0x4c, 0x8d, 0x9c, 0x24\n"
                   ".long -{1}\n"
                   "cmpq " STACK_LIMIT ", %r11\n"
                   "jb .Lweft_grow{0}",
    .stack_check_slow_path = ".Lweft_grow{0}:\n"
                             "leaq .Lweft_entry{0}(%rip), %r11\n"
                             "jmp weft.split",
    .load_symbol = "movq {0}@GOTPCREL(%rip), %r11",
    .load_pointer = "movq {0}, %r11",
    .call = "call",
    .jump = "jmp",
    .runtime = runtime,
    .argument_size_marker = ".byte 0x0f, 0x1f, 0x40, {0}", /* nopl {0}(%rax) */
    .returns_twice_call = "call *{0}@GOTPCREL(%rip)\n"
                          "movq %rax, %rdi\n"
                          "call *weft_split_stack_resync@GOTPCREL(%rip)",
};
/* clang-format on */
