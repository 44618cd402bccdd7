/* Sequences of libc calls that print every result. The program is built twice: for threads with no
 * hooks, and for fibers on one worker, where a call that does not park hangs. */
#ifndef SEQUENCES_H
#define SEQUENCES_H

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

long print_result(const char *call, long result);

/* A call that succeeds must not change errno. */
#define PRINT_CALL(call) print_result(#call, (errno = EDOM, (long)(call)))
#define REQUIRE(call) ((call) >= 0 ? (void)0 : (perror(#call), exit(1)))

/* The two ends of the current connection. */
extern int local_fd, peer_fd;

extern char buffer[64];
extern char large_data[3 << 20];
extern volatile sig_atomic_t signal_count;

/* Runs `fn(arg)` on a thread or a fiber. There is one peer at a time. */
void start_peer(void *(*fn)(void *), void *arg);
void join_peer(void);

/* Acts on `peer_fd` once for each character of `script`: '.' closes it, '!' resets it, '<' reads
 * and checks `large_data`, and any other is written. The sleep before each step only makes
 * `local_fd` block: no result depends on its duration. */
void *run_peer_script(void *script);

#define WITH_PEER(script, calls)                       \
    do {                                               \
        start_peer(run_peer_script, (void *)(script)); \
        calls;                                         \
        join_peer();                                   \
    } while (0)

void open_unix_pair(int type);

/* Installs a handler for signal `number` that increments `signal_count`. */
void install_counting_handler(int number);

void test_thread_locals(void);
void test_stdio(void);
void test_process_calls(void);
void test_mutexes(void);
void test_other_locks(void); /* after test_mutexes */
void test_receives(void);
void test_timeouts_and_modes(void);
void test_sends(void);
void test_datagrams(void);
void test_connects(void);
void test_readiness(void);
void test_pipes_and_files(void);
void test_children_sleeps_and_lookups(void);

/* After every thread or fiber has exited, and the scheduler has been freed. */
void print_destroyed_values(void);

#endif
