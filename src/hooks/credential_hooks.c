/* The calls that change every thread's credentials: see descriptor.h. */
#include "hooks/descriptor.h"
#include "hooks/hook.h"
#include "hooks/proxy_thread.h"

#include <grp.h>
#include <unistd.h>

HOOK_FILE(credential);

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and argument lists
#define CREDENTIAL_HOOK(name, parameters, arguments) \
    DECLARE_REAL(name)                               \
    WEFT_API int name parameters                     \
    {                                                \
        weft_lock_descriptors();                     \
        int result = REAL(name) arguments;           \
        weft_unlock_descriptors();                   \
        return result;                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

CREDENTIAL_HOOK(setuid, (uid_t user), (user))
CREDENTIAL_HOOK(setgid, (gid_t group), (group))
CREDENTIAL_HOOK(seteuid, (uid_t user), (user))
CREDENTIAL_HOOK(setegid, (gid_t group), (group))
CREDENTIAL_HOOK(setreuid, (uid_t real, uid_t effective), (real, effective))
CREDENTIAL_HOOK(setregid, (gid_t real, gid_t effective), (real, effective))
CREDENTIAL_HOOK(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
CREDENTIAL_HOOK(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
CREDENTIAL_HOOK(setgroups, (size_t count, const gid_t *groups), (count, groups))

DECLARE_REAL(initgroups)

static long run_initgroups(weft_proxy_call *call)
{
    weft_lock_descriptors();
    long result = weft_from_libc_result(REAL(initgroups)(call->objects[0], (gid_t)call->values[0]));
    weft_unlock_descriptors();
    return result;
}

/* A name service may call hooks, and a fiber must not park with the lock. */
WEFT_API int initgroups(const char *user, gid_t group)
{
    weft_proxy_call call = {.run = run_initgroups, .objects = {(void *)user}, .values = {group}};
    return (int)weft_to_libc_result(weft_hook_can_park() ? weft_run_on_proxy_thread(&call)
                                                         : run_initgroups(&call));
}
