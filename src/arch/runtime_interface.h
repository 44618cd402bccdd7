/* The symbols that the assembly in arch/ references and higher modules define. */
#ifndef WEFT_ARCH_RUNTIME_INTERFACE_H
#define WEFT_ARCH_RUNTIME_INTERFACE_H

#include "base/base.h"

/* Called if a context's entry function returns. context/ defines it. */
WEFT_NORETURN void weft_context_returned(void);

/* The personality routine of the frames that a C++ exception must not unwind. context/ defines it,
 * on hosted systems only. */
WEFT_NORETURN void weft_exception_escaped(void);

#ifdef __aarch64__
/* Whether the CPU has SME. os/ defines it, and sets it before the program's constructors run. */
WEFT_API extern bool weft_detail_has_sme;
#endif

#endif
