#include "hooks/hook.h"

#include "hooks/link_anchor_interface.h"
#include "os/os.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

[[gnu::used]] static const char *const *const all_hooks = weft_hooks;

/* Before glibc 2.36, dlsym with RTLD_NEXT returns a symbol's oldest version. On x86-64, those of
 * these functions have other types. */
static void *find_next_definition(const char *name)
{
    const char *version = strstr(name, "pthread_cond_") ? "GLIBC_2.3.2"
                          : strstr(name, "affinity_np") ? "GLIBC_2.3.4"
                                                        : nullptr;
    return (version ? dlvsym(RTLD_NEXT, name, version) : nullptr) ?: dlsym(RTLD_NEXT, name);
}

void *weft_hook_resolve(void **cache, const char *name)
{
    void *function = find_next_definition(name);
    if (!function) {
        fprintf(stderr,
                "weft: the hooks cannot find %s; they need a shared C library, linked after them\n",
                name);
        _Exit(127);
    }
    weft_store(cache, function, RELAXED);
    return function;
}

bool weft_hook_can_park(void)
{
    return weft_arch_get_thread_state()->running->is_fiber && weft_detail_is_on_fiber_stack();
}
