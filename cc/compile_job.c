#include "compile_job.h"

#include "arguments.h"
#include "compiler_report.h"
#include "process.h"
#include "rewriter.h"

/* These follow the user's flags, and so override them. */
static const char required_flags[] =
    "-fno-lto -fplt -ftls-model=initial-exec -fasynchronous-unwind-tables";
static const char gcc_flags[] = "-fno-ipa-ra -fdwarf2-cfi-asm -fno-stack-check -fno-verbose-asm";
static const char clang_flags[] = "-via-file-asm -fverbose-asm";

static size_t find_output_index(string_list job)
{
    size_t index = find_argument(job, "-o");
    if (!index || index + 1 == job.count)
        die("%s was run with no -o option", job.items[0]);
    return index + 1;
}

static string_list replace_output(string_list job, const char *output)
{
    job = copy_list(job);
    job.items[find_output_index(job)] = output;
    return job;
}

static void write_rewritten_assembly(string_list job, const compilation_target *target,
                                     const char *assembly_path, symbol_table *table)
{
    /* A job that only precompiles a module may write no assembly. */
    const char *assembly = read_file(assembly_path);
    if (assembly)
        write_lines(job.items[find_output_index(job)], rewrite_assembly(target, assembly, table));
}

int run_gcc_compilation(string_list job, const cpu *cpu)
{
    /* The preprocessor gets these too, since some define macros. */
    bool is_hardened = find_argument(job, "-fhardened");
    job = append_flags(append_flags(job, required_flags), gcc_flags);
    job = append_flags(append_flags(job, cpu->flags), cpu->gcc_flags);
    if (is_hardened)
        job = append_flags(job, "-Wno-hardened");
    if (find_argument(job, "-E -fsyntax-only --output-pch*"))
        return run_command(job, (run_options){});

    const char *assembly_path = make_temporary_path("original.s");
    const char *report_path = make_temporary_path("report");
    string_list command = append_flags(replace_output(job, assembly_path), "-dP");
    append_string(&command, format_string("-fdump-tree-isel=%s", report_path));
    int status = run_command(command, (run_options){});
    if (status)
        return status;

    symbol_table table = {};
    read_gcc_report(&table, read_file(report_path) ?: ""); /* absent if there is no function */
    size_t code_model_index =
        find_argument(job, "-fpic -fPIC -fpie -fPIE -fno-pic -fno-PIC -fno-pie -fno-PIE");
    compilation_target target = {.cpu = cpu};
    target.is_interposable = matches_any(job.items[code_model_index], "-fpic -fPIC") &&
                             find_argument(job, "-fno-semantic-interposition") <=
                                 find_argument(job, "-fsemantic-interposition");
    write_rewritten_assembly(job, &target, assembly_path, &table);
    return 0;
}

string_list add_clang_flags(string_list command, const cpu *cpu)
{
    command = append_flags(append_flags(command, required_flags), clang_flags);
    return append_flags(append_flags(command, cpu->flags), cpu->clang_flags);
}

/* clang runs twice, but a pipe can be read only once. If the source of `job` is a pipe or standard
 * input, copies it to a file, makes `job` read standard input, and returns the file's path.
 * Otherwise returns null. */
static const char *buffer_piped_source(string_list job)
{
    const char **source = &job.items[job.count - 1];
    bool is_standard_input = strcmp(*source, "-") == 0;
    if (!is_standard_input && !is_pipe(*source))
        return nullptr;
    const char *text = read_required_file(is_standard_input ? "/dev/stdin" : *source);
    const char *path = make_temporary_path("input");
    write_lines(path, (string_list){&text, 1});
    *source = "-";
    return path;
}

int run_clang_compilation(string_list job, const cpu *cpu)
{
    const char *source = job.items[job.count - 1];
    if (find_argument(job, "-emit-obj"))
        die("%s: clang would write the object without assembly that weft-cc can rewrite", source);
    const char *input_path = buffer_piped_source(job);

    /* clang writes its report in place of the assembly. The second run's diagnostics are the ones
     * shown, and its side files replace the first's. */
    const char *report_path = make_temporary_path("report");
    const char *log_path = make_temporary_path("log");
    int report_status = run_command(
        append_flags(replace_output(job, report_path), "-mllvm -stop-after=prologepilog"),
        (run_options){.input = input_path, .output = log_path});
    const char *assembly_path = make_temporary_path("original.s");
    int status =
        run_command(replace_output(job, assembly_path), (run_options){.input = input_path});
    if (status)
        return status;
    if (report_status)
        die("%s: clang failed to report its frames:\n%s", source, read_required_file(log_path));

    symbol_table table = {};
    read_clang_report(&table, read_required_file(report_path), cpu);
    compilation_target target = {.cpu = cpu, .is_clang = true};
    target.is_interposable = find_argument(job, "-pic-level") &&
                             !find_argument(job, "-pic-is-pie") &&
                             find_argument(job, "-f*semantic-interposition");
    write_rewritten_assembly(job, &target, assembly_path, &table);
    return 0;
}
