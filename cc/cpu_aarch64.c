/* The instruction decoder and the code templates for aarch64. */
#include "cpu.h"

#include "decoder.h"

#include <stdlib.h>

static int parse_register(const char *name)
{
    if (strcmp(name, "sp") == 0 || strcmp(name, "wsp") == 0)
        return STACK_POINTER;
    return *name == 'x' || *name == 'w' ? parse_register_number(name + 1, 31) : NO_REGISTER;
}

/* [sp, offset], [sp, offset]! or [sp], offset */
static void read_address(effect *effect, const operand_list *list)
{
    for (size_t i = 0; i + 1 < MAX_OPERANDS; i++) {
        const char *address = list->text[i];
        if (!matches_any(address, "[[]sp[],]*"))
            continue;
        const char *inside = address + strlen("[sp");
        operand offset =
            parse_operands(copy_prefix(inside, strcspn(inside, "]")), parse_register).value[0];
        bool is_post_indexed = i + 1 < list->count;
        if (is_post_indexed)
            offset = list->value[i + 1];
        if (!is_post_indexed && !ends_with(address, "!")) {
            effect->stack_offset = offset.immediate;
        } else if (offset.index == IMMEDIATE) {
            effect->stack_change = offset.immediate;
        } else {
            effect->operation = UNKNOWN_OPERATION;
            effect->destination = STACK_POINTER;
        }
    }
}

/* `lsl #12`. 0 if `text` is empty, and 64 or more for any other modifier. */
static unsigned parse_shift(const char *text)
{
    if (!starts_with(text, "lsl"))
        return *text ? 64 : 0;
    return (unsigned)strtoul(text + strspn(text, "lsl #\t"), nullptr, 0);
}

static effect decode_instruction(const cpu *cpu, const statement *instruction)
{
    const char *mnemonic = instruction->operation;
    operand_list list = parse_operands(instruction->operands, parse_register);
    effect effect = make_default_effect(instruction->operands, parse_register);
    set_flow(&effect, cpu, instruction, get_last_operand(instruction));
    effect.uses_vector_length = matches_any(mnemonic, "add[vp]l adds[vp]l rdvl rdsvl cnt[bhwd]");
    int destination = list.value[0].index;
    bool is_move = starts_with(mnemonic, "mov");
    operand right = list.value[is_move ? 1 : 2];
    unsigned shift = parse_shift(list.text[is_move ? 2 : 3]);
    /* Writing a 32-bit register truncates, which matters only to a negative or wide value. */
    bool is_exact =
        list.text[0][0] != 'w' || (is_move && right.index == IMMEDIATE && right.immediate >= 0);
    is_exact &= destination >= 0 && (!shift || (shift < 64 && right.index == IMMEDIATE));
    if (is_exact && strcmp(mnemonic, "movk") != 0)
        right.immediate = (int64_t)((uint64_t)right.immediate << shift);

    if (matches_any(mnemonic, "cmp cmn ccmp")) {
        set_operation(&effect, COMPARE, NO_REGISTER, list.value[0], list.value[1]);
    } else if (is_exact && matches_any(mnemonic, "mov movz")) {
        set_operation(&effect, ADD, destination, right, make_immediate(0));
    } else if (is_exact && strcmp(mnemonic, "movk") == 0) {
        set_operation(&effect, INSERT_HALFWORD, destination, list.value[0], right);
        effect.shift = shift;
    } else if (is_exact && matches_any(mnemonic, "add sub and")) {
        operation operation = mnemonic[0] == 's' ? SUBTRACT : mnemonic[1] == 'd' ? ADD : AND;
        set_operation(&effect, operation, destination, list.value[1], right);
    } else if (destination >= 0 && effect.uses_vector_length) {
        set_operation(&effect, SUBTRACT, destination, list.value[1], (operand){NO_REGISTER, 0});
    } else if (destination == STACK_POINTER) {
        effect.operation = UNKNOWN_OPERATION;
        effect.destination = STACK_POINTER;
    }
    read_address(&effect, &list);
    return effect;
}

/* clang-format off */
static const char runtime[] = {
#embed "runtime/aarch64.s" suffix(, 0)
};

#define LOAD_ADDRESS(destination, symbol) \
    "adrp " destination ", :got:" symbol "\n" \
    "ldr " destination ", [" destination ", :got_lo12:" symbol "]\n"
#define LOAD_LIMIT(destination, scratch) \
    "adrp " destination ", :gottprel:weft_detail_stack_limit\n" \
    "ldr " destination ", [" destination ", :gottprel_lo12:weft_detail_stack_limit]\n" \
    "mrs " scratch ", tpidr_el0\n" \
    "ldr " destination ", [" scratch ", " destination "]\n"

const cpu aarch64_cpu = {
    .triples = "aarch64-*",
    .comment = "//",
    .flags = "-mbranch-protection=none",
    .gcc_flags = "-fstack-clash-protection",
    .clang_flags = "-fno-optimize-sibling-calls -mno-outline -ffixed-x14 -ffixed-x15 "
                   "-Wno-inline-asm -mllvm -aarch64-enable-compress-jump-tables=false",
    .decode = decode_instruction,
    .calls = "bl blr*",
    .jumps = "b br",
    .branches = "b.* bc.* b[eng][qet] bc[sc] bh[si] bl[oste] bmi bpl bv[sc] cb* tbz tbnz",
    .returns = "ret retaa retab",
    .indirect = "blr:x* br:x*",
    .stack_pointer_names = "31 sp wsp",
    .conventions = "fastcc",
    .saved_register_sets = "csr_aarch64_aapcs csr_aarch64_aapcs_thisreturn",
    .scratch_register = "x9",
    .stack_check = "movk xzr, #0x5746, lsl #32\n"
                   "movz w10, #({1} >> 16), lsl #16\n"
                   "movk w10, #({1} & 0xffff)\n"
                   LOAD_LIMIT("x9", "x11")
                   "add x9, x9, x10\n"
                   "cmp sp, x9\n"
                   "b.lo .Lweft_grow{0}",
    .stack_check_slow_path = ".Lweft_grow{0}:\n"
                             "adr x9, .Lweft_entry{0}\n"
                             "b weft.split",
    .load_symbol = LOAD_ADDRESS("x9", "{0}"),
    .load_pointer = "mov x9, {0}",
    .call = "bl",
    .jump = "b",
    .runtime = runtime,
    .argument_size_marker = "movk xzr, #{0}, lsl #48",
    .returns_twice_call = LOAD_ADDRESS("x9", "{0}")
                          "blr x9\n"
                          LOAD_ADDRESS("x9", "weft_split_stack_resync")
                          "blr x9",
    .clang_alloca_check = LOAD_LIMIT("x14", "x15")
                          "sub x15, sp, x14\n"
                          "tbz x15, #63, 8619f\n"
                          "stur xzr, [x14, #-64]\n"
                          "8619:",
    .short_branches = "tbz tbnz tbnz tbz",
    .long_branch = "b",
    .short_branch_range = 4000,
};
/* clang-format on */
