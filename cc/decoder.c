#include "decoder.h"

#include <ctype.h>
#include <stdlib.h>

operand make_immediate(int64_t value)
{
    return (operand){IMMEDIATE, value};
}

static operand parse_operand(const char *text, register_parser *parse_register)
{
    const char *digits = text + (*text == '$' || *text == '#');
    char *end;
    int64_t value = (int64_t)strtoull(digits, &end, 0);
    return end > digits && !*end ? make_immediate(value) : (operand){parse_register(text), 0};
}

operand_list parse_operands(const char *text, register_parser *parse_register)
{
    operand_list list = {};
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        const char *end = text += strspn(text, " \t,");
        for (int depth = 0; *end && (depth || *end != ','); end++)
            depth += (strchr("([{", *end) != nullptr) - (strchr(")]}", *end) != nullptr);
        list.count += end > text;
        list.text[i] = trim_blanks(text, end);
        list.value[i] = parse_operand(list.text[i], parse_register);
        text = end;
    }
    return list;
}

effect make_default_effect(const char *operands, register_parser *parse_register)
{
    effect effect = {.destination = NO_REGISTER};
    while (*(operands += strspn(operands, " \t,()[]{}*!"))) {
        char name[8] = {};
        size_t length = strcspn(operands, " \t,()[]{}*!");
        memcpy(name, operands, length < sizeof name ? length : 0);
        int index = parse_register(name);
        if (index != NO_REGISTER && index != STACK_POINTER)
            effect.clobbered |= (uint64_t)1 << index;
        operands += length;
    }
    return effect;
}

void set_operation(effect *effect, operation operation, int destination, operand left,
                   operand right)
{
    effect->operation = operation;
    effect->destination = destination;
    effect->left = left;
    effect->right = right;
    effect->clobbered = 0;
}

void set_flow(effect *effect, const cpu *cpu, const statement *instruction, const char *target)
{
    const char *mnemonic = instruction->operation;
    if (matches_any(mnemonic, cpu->calls))
        effect->flow = CALLS;
    else if (matches_any(mnemonic, cpu->returns))
        effect->flow = RETURNS;
    else if (matches_any(mnemonic, cpu->jumps))
        effect->flow = JUMPS;
    else if (matches_any(mnemonic, cpu->branches))
        effect->flow = BRANCHES;
    else if (matches_any(mnemonic, "ud2 hlt int3 brk udf ebreak unimp"))
        effect->flow = TRAPS;
    if (effect->flow == JUMPS || effect->flow == BRANCHES)
        effect->target = is_indirect(cpu, instruction) ? nullptr : target;
}

int parse_register_number(const char *digits, int limit)
{
    long number = isdigit((unsigned char)*digits) ? strtol(digits, nullptr, 10) : limit;
    return number < limit ? (int)number : NO_REGISTER;
}

operand parse_based_address(const char *text, register_parser *parse_register)
{
    char *base;
    int64_t displacement = strtoll(text + (*text == '*'), &base, 0);
    if (*base != '(' || strchr(base, ','))
        return (operand){NO_REGISTER, 0};
    return (operand){parse_register(copy_prefix(base + 1, strcspn(base + 1, ")"))), displacement};
}

void read_stack_offset(effect *effect, const operand_list *list, register_parser *parse_register)
{
    for (size_t i = 0; i < list->count; i++) {
        operand address = parse_based_address(list->text[i], parse_register);
        if (address.index == STACK_POINTER)
            effect->stack_offset = address.immediate;
    }
}
