/* weft under ESP-IDF. Other tasks may call what <weft/firmware.h> allows an interrupt handler. */
#ifndef WEFT_IDF_H
#define WEFT_IDF_H

#include <weft/weft.h>

WEFT_BEGIN_DECLS

/* weft_run on a task of its own, while the calling task waits. The arena is part of that task's
 * stack, so channels and coroutines last only as long as the run. Sizes left 0 come from Kconfig.
 * Every stack must be in that arena, a `weft_attr.stack` included.
 * -EINVAL if `arena` or `on_wake` is set; -EBUSY if another scheduler or arena is in use; -ENOMEM.
 */
int weft_idf_run(const weft_config *config, weft_fn fn, void *arg, void **result);

WEFT_END_DECLS

#endif
