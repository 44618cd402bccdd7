/* The instruction decoder and the code templates for riscv64. */
#include "cpu.h"

#include "decoder.h"

static int parse_register(const char *name)
{
    if (strcmp(name, "sp") == 0 || strcmp(name, "x2") == 0)
        return STACK_POINTER;
    if (strcmp(name, "ra") == 0 || strcmp(name, "fp") == 0)
        return *name == 'r' ? 1 : 8;
    int number = *name ? parse_register_number(name + 1, 32) : NO_REGISTER;
    if (number == NO_REGISTER || *name == 'x')
        return number;
    if (*name == 'a' && number < 8)
        return 10 + number;
    if (*name == 's' && number < 12)
        return number < 2 ? 8 + number : 16 + number;
    if (*name == 't' && number < 7)
        return number < 3 ? 5 + number : 25 + number;
    return NO_REGISTER;
}

static effect decode_instruction(const cpu *cpu, const statement *instruction)
{
    const char *mnemonic = instruction->operation;
    operand_list list = parse_operands(instruction->operands, parse_register);
    effect effect = make_default_effect(instruction->operands, parse_register);
    bool is_branch = matches_any(mnemonic, cpu->branches);
    set_flow(&effect, cpu, instruction, is_branch ? get_last_operand(instruction) : list.text[0]);
    effect.uses_vector_length = strcmp(list.text[1], "vlenb") == 0;
    int destination = list.value[0].index;
    operand left = list.value[1];
    operand right = list.value[2];

    if (is_branch) {
        set_operation(&effect, COMPARE, NO_REGISTER, list.value[0], left);
    } else if (destination < 0 || matches_any(mnemonic, "s[bhwd]")) {
        effect.clobbered = destination < 0 ? effect.clobbered : 0;
        if (starts_with(mnemonic, "cm.p")) /* Zcmp's pushes and pops */
            set_operation(&effect, UNKNOWN_OPERATION, STACK_POINTER, left, right);
    } else if (matches_any(mnemonic, "mv li")) {
        set_operation(&effect, ADD, destination, left, make_immediate(0));
    } else if (strcmp(mnemonic, "lui") == 0 && left.index == IMMEDIATE) {
        left.immediate = (int32_t)((uint32_t)left.immediate << 12);
        set_operation(&effect, ADD, destination, left, make_immediate(0));
    } else if (matches_any(mnemonic, "add addi addiw sh[123]add")) {
        set_operation(&effect, ADD, destination, left, right);
        effect.shift = mnemonic[0] == 's' ? (unsigned)(mnemonic[2] - '0') : 0;
    } else if (matches_any(mnemonic, "sub and andi")) {
        set_operation(&effect, mnemonic[0] == 's' ? SUBTRACT : AND, destination, left, right);
    } else if (matches_any(mnemonic, "slli srli")) {
        set_operation(&effect, mnemonic[1] == 'l' ? SHIFT_LEFT : SHIFT_RIGHT, destination, left,
                      right);
    } else if (destination == STACK_POINTER) {
        set_operation(&effect, strcmp(mnemonic, "ld") == 0 ? LOAD : UNKNOWN_OPERATION, destination,
                      left, right);
    }
    read_stack_offset(&effect, &list, parse_register);
    return effect;
}

/* clang-format off */
static const char runtime[] = {
#embed "runtime/riscv64.s" suffix(, 0)
};

#define LOAD_ADDRESS(destination, symbol) \
    "8618:\n" \
    "auipc " destination ", %got_pcrel_hi(" symbol ")\n" \
    "ld " destination ", %pcrel_lo(8618b)(" destination ")\n"
#define LOAD_LIMIT(destination) \
    "la.tls.ie " destination ", weft_detail_stack_limit\n" \
    "add " destination ", " destination ", tp\n" \
    "ld " destination ", 0(" destination ")\n"
#define ALLOCA_CHECK(scratch) \
    LOAD_LIMIT(scratch) \
    "bgeu sp, " scratch ", 8619f\n" \
    "sd zero, -64(" scratch ")\n" \
    "8619:"

const cpu riscv64_cpu = {
    .triples = "riscv64-*",
    .comment = "#",
    .flags = "-mno-save-restore",
    .gcc_flags = "-ffixed-t6",
    .clang_flags = "-fno-optimize-sibling-calls -mno-outline -ffixed-x5 -Wno-inline-asm",
    .decode = decode_instruction,
    .calls = "call jal jalr",
    .jumps = "j jr tail jump",
    .branches = "beq* bne* blt* bge* bgt* ble*",
    .returns = "ret",
    .indirect = "j*r:[astr]? j*r:s1?",
    .stack_pointer_names = "2 sp",
    .conventions = "fastcc",
    .saved_register_sets = "csr_ilp32d_lp64d",
    .scratch_register = "x6",
    /* A conditional branch lacks the range to cross a long function. */
    .stack_check = ".option push\n"
                   ".option norvc\n"
                   ".option norelax\n"
                   "lui zero, 0x65746\n"
                   "lui t1, %hi({1})\n"
                   "addiw t1, t1, %lo({1})\n"
                   ".option pop\n"
                   LOAD_LIMIT("t0")
                   "add t0, t0, t1\n"
                   "bgeu sp, t0, 8619f\n"
                   "lla t1, .Lweft_entry{0}\n"
                   "jump weft.split, t0\n"
                   "8619:",
    .stack_check_slow_path = "",
    .load_symbol = LOAD_ADDRESS("t4", "{0}"),
    .load_pointer = "mv t4, {0}",
    .call = "call",
    .jump = "tail",
    .runtime = runtime,
    .argument_size_marker = "lui zero, 0x57400 + {0}",
    .returns_twice_call = LOAD_ADDRESS("t4", "{0}")
                          "jalr t4\n"
                          LOAD_ADDRESS("t4", "weft_split_stack_resync")
                          "jalr t4",
    .gcc_alloca_check = ALLOCA_CHECK("t6"),
    .clang_alloca_check = ALLOCA_CHECK("t0"),
    .short_branches = "beq bne bne beq blt bge bge blt bltu bgeu bgeu bltu beqz bnez bnez beqz "
                      "bltz bgez bgez bltz blez bgtz bgtz blez",
    .long_branch = "j",
    .short_branch_range = 450,
};
/* clang-format on */
