#ifndef SECCOMP_H
#define SECCOMP_H

#include "harness.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void install_denying_filter(unsigned number, int error, unsigned long flags)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK_OK(syscall(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, flags,
                     &(struct sock_fprog){4, filter}));
}

/* Makes system call `number` fail with `error`, on this thread and on threads that it creates. */
static inline void deny_system_call(unsigned number, int error)
{
    install_denying_filter(number, error, 0);
}

static inline void deny_system_call_in_process(unsigned number, int error)
{
    install_denying_filter(number, error, SECCOMP_FILTER_FLAG_TSYNC);
}

#endif
