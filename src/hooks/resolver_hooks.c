/* getaddrinfo, which runs on a pool thread. HOOK does not fit, because EAI_SYSTEM sets errno. */
#include "hooks/hook.h"

#include <netdb.h>

HOOK_FILE(resolver);
DECLARE_REAL(getaddrinfo)

WEFT_API int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                         struct addrinfo **addresses)
{
    if (!host || (hints && hints->ai_flags & AI_NUMERICHOST) || !weft_hook_can_park())
        return REAL(getaddrinfo)(host, service, hints, addresses);
    int new_errno = errno;
    weft_disable_migration(weft_hook_get_running_context());
    int result = weft_detail_getaddrinfo(host, service, hints, addresses, &new_errno);
    weft_enable_migration(weft_hook_get_running_context());
    errno = new_errno;
    return result;
}
