/* Checks of the library's own invariants. They are compiled in when WEFT_ASSERTIONS is defined, as
 * it is in every test build. Otherwise a condition is type-checked but generates no code, so it
 * must have no side effects. A program's misuse of a public call is weft_fatal's job instead. */
#ifndef WEFT_BASE_ASSERT_H
#define WEFT_BASE_ASSERT_H

#include "base/base.h"

#ifdef WEFT_ASSERTIONS

/* Prints the three arguments and aborts. It is exported for libweft-hooks and libweft-tls. */
WEFT_API WEFT_COLD WEFT_NORETURN void weft_detail_fail_assertion(const char *condition,
                                                                 const char *file, int line);

#define WEFT_ASSERT(condition) \
    (WEFT_LIKELY(condition) ? (void)0 : weft_detail_fail_assertion(#condition, __FILE__, __LINE__))

#else

#define WEFT_ASSERT(condition) ((void)sizeof(!(condition)))

#endif

#endif
