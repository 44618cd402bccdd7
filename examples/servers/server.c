#define _POSIX_C_SOURCE 200809L
#include "server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static constexpr int64_t SHUTDOWN_TIMEOUT = 10 * WEFT_SEC;

static void (*connection_handler)(weft_io *connection);
static weft_io *listener;

int report_error(const char *subject, int error)
{
    fprintf(stderr, "%s: %s\n", subject, strerror(-error));
    return EXIT_FAILURE;
}

static void *run_connection(void *connection)
{
    connection_handler(connection);
    weft_close(connection);
    return nullptr;
}

/* Returns once it is cancelled and every connection has ended. */
static void *accept_connections(void *)
{
    weft_scope connections;
    weft_scope_open(&connections, WEFT_NEVER);
    weft_io *connection;
    for (int error; (error = weft_accept(listener, &connection)) != -ECANCELED;) {
        if (!error && (error = weft_scope_spawn(&connections, run_connection, connection)))
            weft_close(connection);
        if (error) {
            report_error("a connection was dropped", error);
            weft_sleep(100 * WEFT_MS);
        }
    }
    weft_close(listener);
    listener = nullptr;
    weft_scope_close(&connections);
    return nullptr;
}

static void *run_until_signal(void *signals)
{
    weft_fiber *acceptor;
    int status = weft_spawn(&acceptor, accept_connections, nullptr);
    if (status < 0)
        weft_throw(status);
    if ((status = weft_signal_wait(signals)) < 0)
        report_error("waiting for a signal", status);
    weft_cancel(acceptor);

    weft_case cases[] = {weft_case_done(acceptor), weft_case_readable(signals)};
    WEFT_WITH_TIMEOUT (SHUTDOWN_TIMEOUT, nullptr)
        weft_select(cases, 2);
    if (!weft_done(acceptor)) {
        fputs("not waiting for the last connections\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    weft_join(acceptor, nullptr);
    return nullptr;
}

/* The usual soft limit of 1,024 descriptors exists only to protect callers of select(2). */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int run_server(const char *address, void (*handler)(weft_io *connection))
{
    weft_io *signals = nullptr;
    weft_address local_address;
    char address_text[WEFT_ADDRESS_MAX];
    connection_handler = handler;
    raise_descriptor_limit();
    int error = weft_listen(&listener, "tcp", address);
    if (!error)
        error = weft_signals_open(&signals, (int[]){SIGINT, SIGTERM}, 2);
    if (!error && !(error = weft_local_address(listener, &local_address))) {
        weft_address_format(&local_address, address_text, sizeof address_text);
        printf("listening on %s\n", address_text);
        fflush(stdout);
        error = weft_run(nullptr, run_until_signal, signals, nullptr);
    }
    weft_close(signals);
    weft_close(listener);
    return error ? report_error(address, error) : EXIT_SUCCESS;
}
