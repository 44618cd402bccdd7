#include "debug/settings.h"

#include "debug/trace.h"
#include "debug/watchdog.h"
#include "os/os.h"
#include "sched/observer_interface.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <weft/debug.h>

static pthread_once_t parse_once = PTHREAD_ONCE_INIT, start_once = PTHREAD_ONCE_INIT;

/* Written only by the two functions that pthread_once runs. */
static struct {
    unsigned instrumentation_flags;
    uint64_t seed, watchdog_ms;
    bool dumps_on_sigquit;
    const char *trace_path;
    int parse_error, start_error;
} settings;

/* Returns null if the variable is unset or empty. */
static const char *get_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : nullptr;
}

static void reject_value(const char *message, const char *value)
{
    weft_os_log_warning(message, value);
    settings.parse_error = -EINVAL;
}

/* Accepts a decimal or hexadecimal number, optionally followed by `suffix`. */
static bool parse_unsigned(const char *text, const char *suffix, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !errno && (!*end || strcmp(end, suffix) == 0);
}

static void parse_environment(void)
{
    int saved_errno = errno;
    if ((settings.trace_path = get_variable("WEFT_TRACE")))
        settings.instrumentation_flags |= WEFT_TRACING;

    const char *seed = get_variable("WEFT_SEED");
    if (seed && parse_unsigned(seed, "", &settings.seed)) {
        settings.instrumentation_flags |= WEFT_DETERMINISTIC;
        weft_os_enable_virtual_clock();
    } else if (seed) {
        reject_value("WEFT_SEED must be a whole number, not ", seed);
    }

    const char *watchdog = get_variable("WEFT_WATCHDOG");
    if (watchdog && (!parse_unsigned(watchdog, "ms", &settings.watchdog_ms) ||
                     settings.watchdog_ms > INT32_MAX))
        reject_value("WEFT_WATCHDOG must be a number of milliseconds, not ", watchdog);

    const char *sigquit = get_variable("WEFT_SIGQUIT");
    settings.dumps_on_sigquit = sigquit && strcmp(sigquit, "0") != 0;
    errno = saved_errno;
}

/* The virtual clock must be enabled early, because a program may read the clock before it creates a
 * scheduler. */
__attribute__((constructor)) static void parse_environment_if_seeded(void)
{
    if (get_variable("WEFT_SEED"))
        pthread_once(&parse_once, parse_environment);
}

static void start_tools(void)
{
    int error = settings.trace_path ? weft_trace_start(settings.trace_path) : 0;
    if (error)
        weft_os_log_warning("cannot write the trace to ", settings.trace_path);
    if (!error && settings.watchdog_ms)
        error = weft_enable_watchdog((int64_t)settings.watchdog_ms * WEFT_MS);
    if (!error && settings.dumps_on_sigquit)
        error = weft_dump_on_sigquit();
    settings.start_error = error;
}

int weft_read_debug_settings(void)
{
    pthread_once(&parse_once, parse_environment);
    if (settings.parse_error)
        return settings.parse_error;
    pthread_once(&start_once, start_tools);
    return settings.start_error ? settings.start_error : (int)settings.instrumentation_flags;
}

uint64_t weft_get_seed(void)
{
    WEFT_ASSERT(settings.instrumentation_flags & WEFT_DETERMINISTIC);
    return settings.seed;
}
