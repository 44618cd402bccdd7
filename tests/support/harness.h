/* A test is a function that runs in a process of its own. `PROGRAM NAME` runs one. */
#ifndef HARNESS_H
#define HARNESS_H

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

WEFT_BEGIN_DECLS

void register_test(const char *name, void (*test)(void));

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        register_test(#name, name);                                \
    }                                                              \
    static void name(void)

/* The body is the first fiber of a scheduler with one worker. */
#define FIBER_TEST(name)                 \
    static void name##_body(void);       \
    TEST(name)                           \
    {                                    \
        run_body(1, false, name##_body); \
    }                                    \
    static void name##_body(void)

/* Like FIBER_TEST, but runs the body on 1 worker, and on 2 and 8 with and without `migrate`. */
#define PARALLEL_TEST(name)                 \
    static void name##_body(void);          \
    TEST(name)                              \
    {                                       \
        run_body_in_all_modes(name##_body); \
    }                                       \
    static void name##_body(void)

void run_body(unsigned workers, bool migrate, void (*body)(void));
void run_body_with(weft_config config, void (*body)(void));
void run_body_in_all_modes(void (*body)(void));

WEFT_NORETURN void fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_equal(long long actual, long long expected, const char *text, const char *file,
                 int line);
WEFT_NORETURN void skip(const char *reason);

/* Casting a 32-bit pointer directly to long long draws a warning, so it goes through long. */
#ifdef __cplusplus
#define WIDEN(value) (long long)(value)
#else
#define WIDEN(value) \
    (long long)__builtin_choose_expr(sizeof(__typeof__(value)) > sizeof(long), value, (long)(value))
#endif

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(actual, expected) \
    check_equal(WIDEN(actual), WIDEN(expected), #actual, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_EQ(call, 0)

/* Runs `body` in a child, whose stderr is returned. `*status` is its wait status. */
const char *run_child(void (*body)(void), int *status);

/* Checks that `body` is terminated by `signal`, with `text` on stderr. Returns all of stderr. */
const char *check_death(void (*body)(void), int signal, const char *text);

/* check_death with SIGABRT, for a `body` that runs as the fiber "main" on one worker. */
const char *check_abort_in_fiber(void (*body)(void), const char *text);

bool is_emulated(void);
bool is_under_valgrind(void);
bool is_under_tsan(void);

/* Whether each segment of a growable stack is as small as it can be, and has a guard. */
bool is_torture_enabled(void);

/* True where sizes, CPU time and limits are those of the tool rather than of weft. */
bool is_instrumented(void);
void skip_if_instrumented(void);

/* TSan and qemu-user each run an extra thread, which suppresses deadlock detection. */
void skip_if_tool_has_threads(void);

void skip_without_seccomp(void);

/* Returns `count`, or about a fiftieth of it if is_instrumented(). */
long scale_count(long count);

/* A field of /proc/self/status, in bytes if it is a size. */
long read_status_field(const char *label);

/* A log of one-character events, for checking their order. It is not thread-safe. */
void record_event(char event);
const char *get_recorded_events(void);
#define CHECK_EVENTS(expected)                                                                   \
    (strcmp(get_recorded_events(), expected) == 0                                                \
         ? (void)0                                                                               \
         : fail(__FILE__, __LINE__, "events are \"%s\", expected \"%s\"", get_recorded_events(), \
                expected))

/* Callbacks that record `events[0]` on entry and `events[1]` on exit. */
weft_callbacks make_recording_callbacks(const char *events);

/* The argument of search_roots, which is a weft_roots_fn. */
typedef struct {
    uintptr_t target;
    bool found;
} root_search;
void search_roots(void *from, void *to, void *search);

void *recurse_forever(void *depth);

/* xorshift; the state must not be 0. */
uint32_t next_random(uint32_t *state);

/* Wrappers that check their results. */
weft_fiber *spawn(weft_fn fn, void *arg);
weft_fiber *spawn_with_attr(weft_attr attr, weft_fn fn, void *arg);
weft_fiber *spawn_on(unsigned worker, weft_fn fn, void *arg);
weft_fiber *spawn_in(weft_sched *sched, weft_fn fn, void *arg);
long join(weft_fiber *fiber);
weft_sched *create_scheduler(unsigned workers);
uintptr_t start_thread(weft_fn fn, void *arg);
long join_thread(uintptr_t thread);

/* Spawns `count` fibers with their indexes as arguments, joins them, and sums the results. */
long spawn_and_sum(long count, weft_fn fn);

/* Blocks the calling thread, without calling weft, until the atomic `*count` reaches `expected`. */
void stall_until_count(const long *count, long expected);

/* Yields until the fiber is parked. */
void wait_until_parked(weft_sched *sched, weft_fiber *fiber);

/* Fiber entry functions. */
void *return_argument(void *value);
void *record_event_fiber(void *event);
void *sleep_forever(void *unused); /* returns the sleep's result */

static inline void *as_pointer(long number)
{
    return (void *)number;
}

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_SEQ_CST)
#define ADD(word, amount) __atomic_add_fetch(&(word), amount, __ATOMIC_SEQ_CST)

WEFT_END_DECLS

#endif
