/* Emits an exported definition of each inline call of the context layer, for other languages,
 * function pointers and WEFT_NO_INLINE. */
#define WEFT_INLINE
#include <weft/coro.h>
