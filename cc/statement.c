#include "statement.h"

#include <ctype.h>

#define BLANKS " \t\r"

size_t get_symbol_length(const char *text)
{
    const char *end = text;
    if (*end == '"')
        return (end = strchr(end + 1, '"')) ? (size_t)(end + 1 - text) : 0;
    while (isalnum((unsigned char)*end) || *end & 0x80 || (*end && strchr("_.$", *end)))
        end++;
    return (size_t)(end - text);
}

const char *trim_blanks(const char *start, const char *end)
{
    start += strspn(start, BLANKS);
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    return end > start ? copy_prefix(start, (size_t)(end - start)) : "";
}

statement parse_statement(const cpu *cpu, const char *line)
{
    statement parsed = {.label = "", .comment = "", .line = line};
    line += strspn(line, BLANKS);
    size_t length = get_symbol_length(line);
    if (length && line[length] == ':') {
        parsed.label = copy_prefix(line, length);
        line += length + 1;
    }
    const char *end = *line == '#' ? line : strstr(line, cpu->comment);
    if (end)
        parsed.comment = end + (*end == '#' ? 1 : strlen(cpu->comment));
    else
        end = line + strlen(line);
    line += strspn(line, BLANKS);
    const char *operation_end = line + strcspn(line, BLANKS);
    if (operation_end > end)
        operation_end = end;
    parsed.operation = trim_blanks(line, operation_end);
    parsed.operands = trim_blanks(operation_end, end);
    return parsed;
}

/* Returns the end of the string or character constant at `text`, or `text + 1` if there is none. */
static const char *skip_literal(const char *text)
{
    if (starts_with(text, "'\""))
        return text + 2;
    if (*text != '"')
        return text + 1;
    const char *end = text + 1;
    while (*end && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    return *end ? end + 1 : text + 1;
}

/* Returns the semicolon, comment or terminator that ends the statement at `text`. Those inside a
 * directive's strings do not count. */
static const char *find_statement_end(const cpu *cpu, const char *text)
{
    bool is_directive = parse_statement(cpu, text).operation[0] == '.';
    while (*text && *text != ';' && !starts_with(text, cpu->comment))
        text = is_directive ? skip_literal(text) : text + 1;
    return text;
}

static void convert_to_lowercase(const cpu *cpu, statement *instruction)
{
    char *text = format_string("%s %s", instruction->operation, instruction->operands);
    for (char *letter = text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    statement converted = parse_statement(cpu, text);
    instruction->operation = converted.operation;
    instruction->operands = converted.operands;
}

/* Inline assembly may have several statements on a line, and mnemonics in either case. Returns the
 * number of statements written to `statements`. */
static size_t parse_inline_line(const cpu *cpu, const char *line, statement *statements)
{
    size_t count = 0;
    for (const char *start = line;;) {
        const char *end = find_statement_end(cpu, start);
        statement parsed = parse_statement(cpu, copy_prefix(start, (size_t)(end - start)));
        parsed.is_inline = true;
        parsed.line = count ? nullptr : line;
        if (is_instruction(&parsed) && isupper((unsigned char)parsed.operation[0]))
            convert_to_lowercase(cpu, &parsed);
        statements[count++] = parsed;
        if (*end != ';')
            return count;
        start = end + 1;
    }
}

statement *parse_assembly(const cpu *cpu, const char *assembly, size_t *count)
{
    size_t capacity = 1;
    for (const char *byte = assembly; *byte; byte++)
        capacity += *byte == '\n' || *byte == ';';
    statement *statements = allocate_zeroed(capacity * sizeof(statement));
    string_list lines = {};
    append_split(&lines, assembly, "\n");
    bool is_inline = false;
    *count = 0;
    for (size_t i = 0; i < lines.count; i++) {
        statement parsed = parse_statement(cpu, lines.items[i]);
        bool is_comment = !*parsed.label && !*parsed.operation;
        if (is_comment &&
            matches_any(parsed.comment, "APP ?APP ?Start?of?file?scope?inline?assembly"))
            is_inline = true;
        else if (is_comment &&
                 matches_any(parsed.comment, "NO_APP ?NO_APP ?End?of?file?scope?inline?assembly"))
            is_inline = false;
        parsed.is_inline = is_inline;
        if (is_inline && !is_comment)
            *count += parse_inline_line(cpu, lines.items[i], statements + *count);
        else
            statements[(*count)++] = parsed;
    }
    return statements;
}

/* An x86 instruction may begin with a prefix such as {evex}. */
bool is_instruction(const statement *statement)
{
    char first = statement->operation[0];
    return (isalpha((unsigned char)first) || first == '{') && statement->operands[0] != '=';
}

bool is_indirect(const cpu *cpu, const statement *statement)
{
    return matches_any(format_string("%s:%s", statement->operation, statement->operands),
                       cpu->indirect);
}

const char *get_last_operand(const statement *statement)
{
    const char *comma = strrchr(statement->operands, ',');
    return comma ? comma + 1 + strspn(comma + 1, BLANKS) : statement->operands;
}
