#include "harness.h"

#include <stdarg.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIP_EXIT_STATUS = 77 };

static struct {
    const char *name;
    void (*run)(void);
} tests[128];
static size_t test_count;

void register_test(const char *name, void (*test)(void))
{
    CHECK(test_count < sizeof tests / sizeof tests[0]);
    tests[test_count].name = name;
    tests[test_count++].run = test;
}

void fail(const char *file, int line, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%s:%d: failed: %s\n", file, line, text);
    fflush(stdout);
    _exit(1);
}

void check_equal(long long actual, long long expected, const char *text, const char *file, int line)
{
    if (actual != expected)
        fail(file, line, "%s is %lld, expected %lld", text, actual, expected);
}

void skip(const char *reason)
{
    printf("skipped: %s\n", reason);
    fflush(stdout);
    _exit(SKIP_EXIT_STATUS);
}

const char *run_child(void (*body)(void), int *status)
{
    static char output[16384];
    FILE *capture = tmpfile();
    CHECK(capture);
    fflush(nullptr);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(fileno(capture), STDERR_FILENO);
        body();
        _exit(0);
    }
    CHECK_EQ(waitpid(child, status, 0), child);
    CHECK_EQ(fseek(capture, 0, SEEK_SET), 0);
    output[fread(output, 1, sizeof output - 1, capture)] = '\0';
    fclose(capture);
    return output;
}

const char *check_death(void (*body)(void), int signal, const char *text)
{
    int status;
    const char *output = run_child(body, &status);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != signal || !strstr(output, text))
        fail(__FILE__, __LINE__, "expected signal %d and \"%s\"; got status %#x and: %s", signal,
             text, status, output);
    return output;
}

bool is_emulated(void)
{
#ifdef TESTS_EMULATED
    return true;
#else
    return false;
#endif
}

bool is_under_valgrind(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload");
}

bool is_torture_enabled(void)
{
    return getenv("WEFT_TORTURE");
}

bool is_instrumented(void)
{
#ifdef TESTS_SANITIZED
    return true;
#else
    return is_emulated() || is_under_valgrind() || is_torture_enabled();
#endif
}

void skip_if_instrumented(void)
{
    if (is_instrumented())
        skip(
            "sanitizers, emulators and WEFT_TORTURE change memory use, limits and signal handling");
}

bool is_under_tsan(void)
{
#ifdef WEFT_TSAN
    return true;
#else
    return false;
#endif
}

void skip_if_tool_has_threads(void)
{
    if (is_emulated() || is_under_tsan())
        skip("the tool runs an extra thread, which suppresses deadlock detection");
}

void skip_without_seccomp(void)
{
    if (is_emulated() || is_under_valgrind())
        skip("the tool has no seccomp filters");
}

long scale_count(long count)
{
    return is_instrumented() ? count / 50 + 1 : count;
}

long read_status_field(const char *label)
{
    char text[4096] = {0};
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status && fread(text, 1, sizeof text - 1, status) > 0);
    fclose(status);
    char *field = strstr(text, label);
    CHECK(field);
    long number = strtol(field + strlen(label), &field, 10);
    return strncmp(field, " kB", 3) == 0 ? number * 1024 : number;
}

static char recorded_events[256];

void record_event(char event)
{
    size_t length = strlen(recorded_events);
    CHECK(length + 1 < sizeof recorded_events);
    recorded_events[length] = event;
}

const char *get_recorded_events(void)
{
    return recorded_events;
}

static void record_entry_event(void *events)
{
    record_event(((const char *)events)[0]);
}

static void record_exit_event(void *events)
{
    record_event(((const char *)events)[1]);
}

weft_callbacks make_recording_callbacks(const char *events)
{
    return (weft_callbacks){record_entry_event, record_exit_event, (void *)events};
}

__attribute__((no_sanitize("address"))) void search_roots(void *from, void *to, void *search)
{
    root_search *state = search;
    if (is_under_valgrind())
        skip("a conservative scan reads uninitialised slots, which memcheck reports");
    for (const uintptr_t *word = from; word < (uintptr_t *)to; word++)
        state->found |= *word == state->target;
}

void *recurse_forever(void *depth)
{
    static weft_fn volatile recurse = recurse_forever;
    volatile long frame[20] = {(long)depth};
    return as_pointer((long)recurse(as_pointer(frame[0] + 1)) + frame[1]);
}

uint32_t next_random(uint32_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return *state;
}

#ifndef HARNESS_WITHOUT_MAIN
int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < test_count; i++) {
        if (strcmp(argv[1], tests[i].name) == 0) {
            tests[i].run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s TEST, one of:\n", argv[0]);
    for (size_t i = 0; i < test_count; i++)
        fprintf(stderr, "  %s\n", tests[i].name);
    return 2;
}
#endif
