/* weft-cc and weft-c++ take the command line of gcc or clang, and build split-stack code: functions
 * that check the stack limit on entry, and continue on a new segment if their frame does not fit.
 * Non-split code is all other code. sources.cmake groups the files by stage.
 *
 * `weft-cc --wrap COMPILER ARGUMENTS…` takes the real compiler as an argument, as a CMake launcher
 * must. */
#include "driver.h"
#include "gcc_jobs.h"
#include "process.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* The build defines the default compilers, and the relative paths from this program to the headers
 * and the library, both where it is built and where it is installed. */
#include "config.h"

static const char *locate_directory(const char *built_path, const char *installed_path)
{
    const char *self = resolve_path("/proc/self/exe");
    const char *directory = copy_prefix(self, (size_t)(get_base_name(self) - self));
    bool is_build_tree = access(format_string("%s" BUILD_TREE_MARKER, directory), F_OK) == 0;
    return resolve_path(
        format_string("%s%s", directory, is_build_tree ? built_path : installed_path));
}

static string_list get_real_compiler(const char *own_name)
{
    bool is_cxx = strstr(get_base_name(own_name), "++");
    string_list command = {};
    append_split(&command, getenv(is_cxx ? "WEFT_CXX" : "WEFT_CC") ?: "", " \t");
    if (!command.count)
        append_split(&command, is_cxx ? DEFAULT_CXX : DEFAULT_CC, " ");
    for (size_t i = 0; i < command.count; i++) {
        if (matches_any(get_base_name(command.items[i]), "weft-cc weft-c++"))
            die("WEFT_CC and WEFT_CXX must name the real compilers");
    }
    return command;
}

static string_list get_arguments(int argc, char **argv, int first)
{
    return (string_list){(const char **)argv + first, (size_t)(argc - first)};
}

int main(int argc, char **argv)
{
    const char *library_directory = locate_directory(BUILT_LIBRARY, INSTALLED_LIBRARY);
    if (argc > 3 && strcmp(argv[1], JOB_OPTION) == 0) {
        program_invocation_short_name = "weft-cc"; /* for messages: gcc runs it by another name */
        return run_gcc_job(get_arguments(argc, argv, 3), argv[2], library_directory);
    }

    bool is_launcher = argc > 2 && strcmp(argv[1], "--wrap") == 0;
    string_list command = {};
    if (is_launcher)
        append_string(&command, argv[2]);
    else
        command = get_real_compiler(argv[0]);
    append_all(&command, get_arguments(argc, argv, is_launcher ? 3 : 1));
    return run_driver(command, locate_directory(BUILT_HEADERS, INSTALLED_HEADERS),
                      library_directory);
}
