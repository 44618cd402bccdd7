/* weft_dial, by Happy Eyeballs (RFC 8305). Connection attempts to a host's addresses start
 * CONNECTION_ATTEMPT_DELAY apart, and the first to succeed is used. An unresponsive address
 * therefore costs that delay, and not the caller's whole timeout. */
#include "io/net/endpoints.h"
#include "io/net/socket.h"

#include <string.h>
#include <weft/scope.h>

constexpr int64_t CONNECTION_ATTEMPT_DELAY = 250 * WEFT_MS;
constexpr size_t MAX_PENDING_ATTEMPTS = 16;
constexpr unsigned MAX_SELF_CONNECTIONS = 3;

typedef struct {
    weft_endpoints endpoints;
    size_t next_address_index;
    unsigned self_connection_count;

    /* The error of the most preferred address that has failed. */
    int error;
    size_t error_address_index;

    /* The pending attempts, oldest first. */
    size_t attempt_count;
    struct pollfd attempts[MAX_PENDING_ATTEMPTS];
    size_t address_indexes[MAX_PENDING_ATTEMPTS];
} dial_state;

static void destroy_dial_state(void *arg)
{
    dial_state *state = arg;
    for (size_t i = 0; i < state->attempt_count; i++)
        weft_sys_close(state->attempts[i].fd);
    weft_free_endpoints(&state->endpoints);
}

static void record_error(dial_state *state, size_t address_index, int error)
{
    if (!state->error || address_index < state->error_address_index) {
        state->error = error;
        state->error_address_index = address_index;
    }
}

static void remove_attempt(dial_state *state, size_t index)
{
    WEFT_ASSERT(index < state->attempt_count);
    for (state->attempt_count--; index < state->attempt_count; index++) {
        state->attempts[index] = state->attempts[index + 1];
        state->address_indexes[index] = state->address_indexes[index + 1];
    }
}

static void fail_attempt(dial_state *state, size_t index, int error)
{
    record_error(state, state->address_indexes[index], error);
    weft_sys_close(state->attempts[index].fd);
    remove_attempt(state, index);
}

/* A Unix-domain listener with a full backlog gives EAGAIN, and no event once it has space. */
static int start_connect(int fd, weft_address *address)
{
    for (int64_t interval = 0;;) {
        int error = weft_sys_connect(fd, weft_get_sockaddr(address), address->length);
        if (error != -EAGAIN || address->storage.family != AF_UNIX ||
            (error = weft_sleep_before_retry(&interval)))
            return error == -EINPROGRESS ? 0 : error;
    }
}

/* Returns false if the attempt failed immediately. */
static bool start_next_attempt(dial_state *state)
{
    if (state->attempt_count == MAX_PENDING_ATTEMPTS)
        fail_attempt(state, 0, -ETIMEDOUT);
    size_t address_index = state->next_address_index++;
    weft_address *address = &state->endpoints.addresses[address_index];
    int fd = weft_create_socket(address->storage.family, state->endpoints.type);
    if (fd < 0) {
        record_error(state, address_index, fd);
        return false;
    }
    size_t index = state->attempt_count++;
    state->address_indexes[index] = address_index;
    state->attempts[index] = (struct pollfd){.fd = fd, .events = POLLOUT};
    int error = start_connect(fd, address);
    if (error)
        fail_attempt(state, index, error);
    return !error;
}

static bool has_untried_address(const dial_state *state)
{
    return state->next_address_index < state->endpoints.count;
}

/* Waits until an attempt completes or the next one is due. A negative result is an error. */
static int poll_attempts(dial_state *state)
{
    for (size_t i = 0; i < state->attempt_count; i++)
        state->attempts[i].revents = 0;
    if (!has_untried_address(state))
        return weft_poll(state->attempts, state->attempt_count);
    weft_scope scope;
    weft_scope_open_for(&scope, CONNECTION_ATTEMPT_DELAY);
    int result = weft_poll(state->attempts, state->attempt_count);
    weft_detail_close_childless_scope(&scope);
    return result == -ETIMEDOUT ? weft_cancelled() : result;
}

static int get_connect_error(const struct pollfd *attempt)
{
    return attempt->revents == POLLOUT ? 0 : -weft_get_socket_option(attempt->fd, SO_ERROR);
}

/* If nothing listens on a local port, the kernel may choose that port as the source too. */
static bool is_connected_to_itself(int fd, const weft_address *target)
{
    weft_address local = {.length = sizeof local.storage};
    weft_address peer = local;
    return target->storage.family != AF_UNIX &&
           getsockname(fd, weft_get_sockaddr(&local), &local.length) == 0 &&
           weft_address_port(&local) == weft_address_port(target) &&
           getpeername(fd, weft_get_sockaddr(&peer), &peer.length) == 0 &&
           memcmp(&local.storage, &peer.storage, local.length) == 0;
}

/* The reset leaves no TIME_WAIT state, which would keep a server from binding the port. */
static void discard_self_connection(dial_state *state, size_t index)
{
    setsockopt(state->attempts[index].fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
    if (++state->self_connection_count < MAX_SELF_CONNECTIONS)
        state->next_address_index = state->address_indexes[index];
    fail_attempt(state, index, -ECONNREFUSED);
}

/* Returns the index of the attempt that connected, or an error. */
static int run_attempts(dial_state *state)
{
    for (;;) {
        while (has_untried_address(state) && !start_next_attempt(state))
            continue;
        if (!state->attempt_count)
            return state->error;
        int error = poll_attempts(state);
        if (error < 0)
            return error;
        for (size_t i = 0; i < state->attempt_count;) {
            if (!state->attempts[i].revents)
                i++;
            else if ((error = get_connect_error(&state->attempts[i])))
                fail_attempt(state, i, error);
            else if (is_connected_to_itself(state->attempts[i].fd,
                                            &state->endpoints.addresses[state->address_indexes[i]]))
                discard_self_connection(state, i);
            else
                return (int)i;
        }
    }
}

int weft_dial(weft_io **out, const char *network, const char *address)
{
    dial_state state = {};
    int result = out ? weft_resolve_endpoints(&state.endpoints, network, address, false) : -EINVAL;
    if (result)
        return result;
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, destroy_dial_state, &state);
    result = run_attempts(&state);
    weft_pop_teardown_handler(&teardown);
    if (result >= 0) {
        int fd = state.attempts[result].fd;
        int family = state.endpoints.addresses[state.address_indexes[result]].storage.family;
        unsigned flags = weft_get_socket_handle_flags(family, state.endpoints.type);
        remove_attempt(&state, (size_t)result);
        result = weft_io_create_or_close(out, fd, flags | WEFT_HANDLE_EXCLUSIVE);
    }
    destroy_dial_state(&state);
    return result;
}
