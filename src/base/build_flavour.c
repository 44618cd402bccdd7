/* Every file that includes a weft header references this symbol, whose name depends on the
 * sanitizer in use. See <weft/detail/build.h>. */
#include "base/base.h"

const char WEFT_FLAVOUR = 0;
