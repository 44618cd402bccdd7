#include "debug/symbolizer.h"

#include "debug/libdw.h"
#include "debug/registry.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

__attribute__((weak, visibility("default"))) char *__cxa_demangle(const char *name, char *buffer,
                                                                  size_t *size, int *status);

typedef struct {
    const char *file; /* null if unknown */
    int line;
} source_location;

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The context switch and the entry functions, which every backtrace would otherwise show. Keep it
 * equal to INTERNAL_FUNCTION_PATTERN in tools/weft-gdb.py. */
static bool is_internal_function(const char *name)
{
    return has_prefix(name, "weft_detail_") || has_prefix(name, "weft_arch_") ||
           strcmp(name, "__morestack") == 0 || strcmp(name, "weft_fiber_main") == 0 ||
           strcmp(name, "weft_context_root") == 0;
}

/* Updates `*prefix` for the next line. */
static void print_function(FILE *out, const char **prefix, const char *name,
                           source_location location)
{
    if (is_internal_function(name))
        return;
    char *demangled_name = __cxa_demangle && has_prefix(name, "_Z")
                               ? __cxa_demangle(name, nullptr, nullptr, nullptr)
                               : nullptr;
    fprintf(out, location.file ? "%s%s (%s:%d)\n" : "%s%s\n", *prefix,
            demangled_name ? demangled_name : name, location.file, location.line);
    if (strspn(*prefix, " ") < strlen(*prefix))
        *prefix = "      inlined in ";
    free(demangled_name);
}

/* Prints the offset that addr2line accepts. */
static void print_module_offset(FILE *out, const char *prefix, uintptr_t pc)
{
    Dl_info info = {};
    dladdr((void *)pc, &info);
    fprintf(out, "%s%s+%#zx\n", prefix, info.dli_fname ? info.dli_fname : "",
            (size_t)(pc - (uintptr_t)info.dli_fbase));
}

#ifdef WEFT_HAS_LIBDW

static Dwarf_Word get_unsigned_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Word value = 0;
    weft_libdw.dwarf_formudata(weft_libdw.dwarf_attr(die, name, &(Dwarf_Attribute){}), &value);
    return value;
}

/* Prints the inlined functions at `pc`, innermost first. `location` is that of `pc`. Returns the
 * location of the outermost inlined call. */
static source_location print_inlined_functions(FILE *out, const char **prefix, Dwarf_Die *unit,
                                               Dwarf_Addr pc, source_location location)
{
    Dwarf_Die *innermost = nullptr, *scopes = nullptr;
    Dwarf_Files *files;
    int scope_count = 0;
    if (weft_libdw.dwarf_getsrcfiles(unit, &files, nullptr) == 0 &&
        weft_libdw.dwarf_getscopes(unit, pc, &innermost) > 0)
        scope_count = weft_libdw.dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < scope_count; i++) {
        Dwarf_Die *scope = &scopes[i];
        if (weft_libdw.dwarf_tag(scope) != DW_TAG_inlined_subroutine)
            continue;
        const char *name = weft_libdw.dwarf_diename(scope);
        bool is_library_function = name && has_prefix(name, "weft_");
        print_function(out, prefix, name ? name : "?",
                       is_library_function ? (source_location){} : location);
        Dwarf_Word file_index = get_unsigned_attribute(scope, DW_AT_call_file);
        location.file = weft_libdw.dwarf_filesrc(files, file_index, nullptr, nullptr);
        location.line = (int)get_unsigned_attribute(scope, DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
    return location;
}

/* A linear search, because clang emits no .debug_aranges. */
static Dwarf_Die *find_compilation_unit(Dwfl_Module *module, uintptr_t pc, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = nullptr;
    while ((unit = weft_libdw.dwfl_module_nextcu(module, unit, bias)) &&
           weft_libdw.dwarf_haspc(unit, pc - *bias) != 1)
        continue;
    return unit;
}

void weft_print_frame(FILE *out, const char *prefix, uintptr_t pc)
{
    weft_assert_locked(&weft_registry_lock);
    Dwfl_Module *module =
        weft_libdw.session ? weft_libdw.dwfl_addrmodule(weft_libdw.session, pc) : nullptr;
    const char *name = module ? weft_libdw.dwfl_module_addrname(module, pc) : nullptr;
    if (!name) {
        print_module_offset(out, prefix, pc);
        return;
    }
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_compilation_unit(module, pc, &bias);
    Dwarf_Line *row = unit ? weft_libdw.dwarf_getsrc_die(unit, pc - bias) : nullptr;
    source_location location = {};
    if (row) {
        location.file = weft_libdw.dwarf_linesrc(row, nullptr, nullptr);
        if (weft_libdw.dwarf_lineno(row, &location.line) == 0)
            location = print_inlined_functions(out, &prefix, unit, pc - bias, location);
    }
    print_function(out, &prefix, name, location);
}

#else

void weft_print_frame(FILE *out, const char *prefix, uintptr_t pc)
{
    Dl_info info = {};
    if (dladdr((void *)pc, &info) && info.dli_sname)
        print_function(out, &prefix, info.dli_sname, (source_location){});
    else
        print_module_offset(out, prefix, pc);
}

#endif
