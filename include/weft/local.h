/* Fiber-local storage. Coroutines share the values of the fiber that runs them. */
#ifndef WEFT_LOCAL_H
#define WEFT_LOCAL_H

#include <weft/common.h>

WEFT_BEGIN_DECLS

#define WEFT_KEYS_MAX (WEFT_FIRMWARE ? 7 : 1024)

typedef unsigned weft_key;

/* Creates a key that is valid for the lifetime of the process. When a fiber exits, and before its
 * joiner wakes, `destructor` is called with the fiber's value unless that is NULL. `destructor` may
 * be NULL, and may block. Values that destructors set are also destroyed, for up to four
 * iterations. Returns -EAGAIN if WEFT_KEYS_MAX keys already exist. */
WEFT_API int weft_key_new(weft_key *out, void (*destructor)(void *));

/* Returns the calling fiber's value for `key`, or NULL if it is unset or the caller is not a
 * fiber. */
WEFT_API void *weft_local_get(weft_key key);

/* Sets the calling fiber's value for `key`. Returns -EINVAL if `key` is unknown, -EPERM outside a
 * fiber, or -ENOMEM. */
WEFT_API int weft_local_set(weft_key key, void *value);

WEFT_END_DECLS

#endif
