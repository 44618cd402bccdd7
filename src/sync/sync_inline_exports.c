/* Emits an exported definition of each inline channel and lock function. */
#include <weft/context.h> /* first, because the context layer exports its own inline functions */

#undef WEFT_INLINE
#define WEFT_INLINE
#include <weft/chan.h>
#include <weft/sync.h>
