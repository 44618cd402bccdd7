#include "hooks/link_anchor_interface.h"

extern const char weft_hooks_barrier, weft_hooks_c11, weft_hooks_child, weft_hooks_close,
    weft_hooks_condition, weft_hooks_credential, weft_hooks_file_lock, weft_hooks_futex,
    weft_hooks_identity, weft_hooks_join, weft_hooks_mode, weft_hooks_mutex, weft_hooks_once,
    weft_hooks_poll, weft_hooks_read_write, weft_hooks_resolver, weft_hooks_rwlock,
    weft_hooks_select, weft_hooks_semaphore, weft_hooks_signal, weft_hooks_sleep, weft_hooks_socket,
    weft_hooks_static_guard, weft_hooks_stdio, weft_hooks_thread_state;

const char *const weft_hooks[] = {
    &weft_hooks_barrier,      &weft_hooks_c11,          &weft_hooks_child,
    &weft_hooks_close,        &weft_hooks_condition,    &weft_hooks_credential,
    &weft_hooks_file_lock,    &weft_hooks_futex,        &weft_hooks_identity,
    &weft_hooks_join,         &weft_hooks_mode,         &weft_hooks_mutex,
    &weft_hooks_once,         &weft_hooks_poll,         &weft_hooks_read_write,
    &weft_hooks_resolver,     &weft_hooks_rwlock,       &weft_hooks_select,
    &weft_hooks_semaphore,    &weft_hooks_signal,       &weft_hooks_sleep,
    &weft_hooks_socket,       &weft_hooks_static_guard, &weft_hooks_stdio,
    &weft_hooks_thread_state,
};
