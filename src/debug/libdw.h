/* The libdw functions that weft uses. unwind.c loads them with dlopen. */
#ifndef WEFT_DEBUG_LIBDW_H
#define WEFT_DEBUG_LIBDW_H

#include <stdint.h>

#if __has_include(<elfutils/libdwfl.h>) && UINTPTR_MAX > UINT32_MAX
#define WEFT_HAS_LIBDW 1

#include <dwarf.h>
#include <elfutils/libdwfl.h>

/* clang-format off */
#define WEFT_LIBDW_FUNCTIONS(X)                                                                   \
    X(dwfl_begin) X(dwfl_end) X(dwfl_linux_proc_find_elf) X(dwfl_build_id_find_debuginfo)         \
    X(dwfl_linux_proc_report) X(dwfl_report_end) X(dwfl_attach_state) X(dwfl_getthread_frames)    \
    X(dwfl_thread_state_registers) X(dwfl_thread_state_register_pc) X(dwfl_frame_pc)              \
    X(dwfl_addrmodule) X(dwfl_module_addrname) X(dwfl_module_nextcu) X(dwarf_haspc)               \
    X(dwarf_getsrc_die) X(dwarf_linesrc) X(dwarf_lineno) X(dwarf_getscopes)                       \
    X(dwarf_getscopes_die) X(dwarf_tag) X(dwarf_diename) X(dwarf_attr) X(dwarf_formudata)         \
    X(dwarf_getsrcfiles) X(dwarf_filesrc)
/* clang-format on */

#define WEFT_LIBDW_POINTER(name) typeof(name) *name; /* NOLINT(bugprone-macro-parentheses) */

typedef struct {
    Dwfl *session; /* null between reports, and if libdw is not installed */
    WEFT_LIBDW_FUNCTIONS(WEFT_LIBDW_POINTER)
} weft_libdw_state;

/* The registry lock guards it. */
extern weft_libdw_state weft_libdw;

#endif

#endif
