#include "link_job.h"

#include "arguments.h"
#include "config.h"
#include "linkage.h"
#include "process.h"

static const char non_split_libraries[] =
    "-lweft -lweft-context -l:libweft.a -l:libweft.so* libweft.a libweft.so* libweft-context.a";

/* A split-stack function `f` also defines f.weft, so that calls from other files bypass their
 * symbol thunks. If the option at `index` redirects `f`, appends a line to `script` that points
 * f.weft at the thunk again. */
static void restore_symbol_thunk(string_list *script, string_list job, size_t index)
{
    const char *option = job.items[index];
    const char *name = nullptr;
    if (matches_any(option, "--wrap=* -wrap=* --defsym=* -defsym=*"))
        name = strchr(option, '=') + 1;
    else if (matches_any(option, "--wrap -wrap --defsym -defsym"))
        name = job.items[index + 1];
    if (!name)
        return;
    name = copy_prefix(name, strcspn(name, "= "));
    const char *thunk = format_string("%s" SYMBOL_THUNK_SUFFIX, name);
    append_string(script,
                  format_string("%s" CALL_SUFFIX " = DEFINED(%s) ? %s : 0;", name, thunk, thunk));
}

int run_link_job(string_list job, const char *library_directory)
{
    bool is_relocatable = find_argument(job, "-r -i --relocatable");
    bool is_static = !is_relocatable && find_argument(job, "-static") &&
                     !find_argument(job, "-shared -dynamic-linker");
    if (is_static && !find_argument(job, "*crt1.o"))
        die("a static program needs the C library's start files, which set up the thread-local "
            "storage that stack checks read");
    const char *libraries = is_static ? "-lweft-growable " STATIC_LIBRARIES : "-lweft-growable";
    if (is_relocatable)
        libraries = "";

    /* The library replaces functions of the C library, so it must precede that. */
    string_list command = {};
    string_list script = {};
    for (size_t i = 0; i < job.count; i++) {
        if (strcmp(job.items[i], "-lc") == 0)
            append_split(&command, libraries, " ");
        if (!i || !matches_any(get_base_name(job.items[i]), non_split_libraries) ||
            matches_any(job.items[i - 1], "-o -h -soname --soname"))
            append_string(&command, job.items[i]);
        restore_symbol_thunk(&script, job, i);
    }
    if (!find_argument(job, "-lc"))
        append_split(&command, libraries, " ");
    if (is_relocatable)
        return run_command(command, (run_options){});

    if (script.count) { /* gold accepts DEFINED only in a file */
        const char *path = make_temporary_path("thunks.ld");
        write_lines(path, script);
        append_string(&command, path);
    }
    append_string(&command, is_static ? "--wrap=__libc_start_main"
                                      : format_string("-rpath=%s", library_directory));
    return run_command(command, (run_options){});
}
