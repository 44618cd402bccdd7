#include "option_checks.h"

#include "arguments.h"

#include <sys/stat.h>

static const char source_names[] = "*.[ciCsS] *.ii *.cc *.cp *.cxx *.cpp *.c++ *.cppm";

/* These hide stack use from a stack check, or change which registers it may clobber. */
static const char refused_options[] =
    "-fsplit-stack -pg -p -fxray-instrument -masm=intel -mcmodel=large -emit-llvm -wrapper "
    "-fbasic-block-sections=* -fsplit-machine-functions -fcall-saved-* -fcall-used-* -ffixed-r11 "
    "-m*-stack-boundary=[5-9] -m*-stack-boundary=1? -mstack-alignment=[2-79]* "
    "-mstack-alignment=???* -m32 -mx32 -m16 -mabi=ilp32*";
static const char refused_sanitizers[] = "address thread memory leak -stack kcfi";

/* Refuses an option that matches `enabling`, unless a later one matches `disabling`. */
static void refuse_if_enabled(string_list command, const char *enabling, const char *disabling)
{
    size_t index = find_argument(command, enabling);
    if (index > find_argument(command, disabling))
        die("%s does not work with growable stacks", command.items[index]);
}

void refuse_unsupported_options(string_list command)
{
    refuse_if_enabled(command, refused_options, nullptr);

    string_list sanitizers = {};
    append_split(&sanitizers, refused_sanitizers, " ");
    for (size_t i = 0; i < sanitizers.count; i++)
        refuse_if_enabled(
            command, format_string("-fsanitize=*%s*", sanitizers.items[i]),
            format_string("-fno-sanitize=all -fno-sanitize=*%s*", sanitizers.items[i]));

    /* Retpolines replace indirect calls and returns with thunks that overwrite a return address. */
    refuse_if_enabled(command, "-mindirect-branch=thunk*", "-mindirect-branch=keep");
    refuse_if_enabled(command, "-mfunction-return=thunk*", "-mfunction-return=keep");
    refuse_if_enabled(command, "-mretpoline", "-mno-retpoline");
    refuse_if_enabled(command, "-mretpoline-external-thunk", "-mno-retpoline-external-thunk");
}

void refuse_overwriting_source(string_list command)
{
    const char *output = get_option_value(command, "-o");
    struct stat output_status, source_status;
    if (stat(output, &output_status) != 0)
        return;
    for (size_t i = 1; i < command.count; i++) {
        const char *source = command.items[i];
        if (command.items[i - 1][0] == '-' && matches_any(command.items[i - 1], "-o -M[TQ]"))
            continue;
        if (matches_any(source, source_names) && stat(source, &source_status) == 0 &&
            source_status.st_dev == output_status.st_dev &&
            source_status.st_ino == output_status.st_ino)
            die("%s: the output would overwrite the source", source);
    }
}
