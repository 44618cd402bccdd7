/* Implements arch/runtime_interface.h. Only assembly refers to these functions. */
#include "arch/runtime_interface.h"
#include "context/fatal.h"

__attribute__((used)) void weft_context_returned(void)
{
    weft_fatal("weft_context_make", "the entry returned; it must end with weft_context_exit");
}

#if !WEFT_FIRMWARE
__attribute__((used)) void weft_exception_escaped(void)
{
    weft_fatal("uncaught C++ exception",
               "exceptions and pthread_exit cannot leave a fiber, a coroutine or weft_try");
}
#endif
