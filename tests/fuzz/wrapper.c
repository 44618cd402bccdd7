/* Fuzzes weft-cc's parsers for command lines, response files, assembly and compiler reports. The
 * input's first byte selects the parser. A refusal is not a failure. */
#include "../../cc/arguments.h"
#include "../../cc/compiler_report.h"
#include "../../cc/rewriter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

static jmp_buf refusal_handler;
static const char *input_text;

void __wrap_verrx(int status, const char *message, va_list values)
{
    (void)message, (void)values;
    longjmp(refusal_handler, status);
}

/* Every response file is the input after its first line. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
    (void)path, (void)mode;
    const char *rest = strchr(input_text, '\n');
    return rest ? fmemopen((void *)rest, strlen(rest), "r") : nullptr;
}

static void fuzz_arguments(void)
{
    char *line = copy_prefix(input_text, strlen(input_text));
    get_option_value(expand_response_files(parse_command_line(&line)).arguments, "-o");
}

static void fuzz_rewriter(unsigned selector)
{
    static const char *const triples[] = {"x86_64-linux", "aarch64-linux", "riscv64-linux"};
    compilation_target target = {require_cpu(triples[selector % 3]), selector & 4, selector & 8};
    symbol_table table = {};
    intern_symbol(&table, "f")->is_reported = true;
    target.is_clang ? read_clang_report(&table, input_text, target.cpu)
                    : read_gcc_report(&table, input_text);
    rewrite_assembly(&target, input_text, &table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    input_text = copy_prefix((const char *)data + 1, size - 1);
    if (!setjmp(refusal_handler))
        data[0] == 'a' ? fuzz_arguments() : fuzz_rewriter(data[0]);
    return 0;
}
