/* Emits an exported definition of each inline call of this module. */
#include <weft/coro.h> /* first, since the context module exports its own */

#undef WEFT_INLINE
#define WEFT_INLINE
#include <weft/clock.h>
#include <weft/fiber.h>
#include <weft/scope.h>
