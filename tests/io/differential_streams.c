/* Sockets, pipes and terminals give the same bytes and errors through weft as through blocking
 * system calls. The subject is the end under test. Its peer is always a plain descriptor, which
 * another thread uses while the subject is blocked. */
#include "differential.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pty.h>
#include <sys/stat.h>

typedef enum : unsigned {
    TCP,
    UNIX_STREAM,
    UDP,
    UNIX_DATAGRAM,
    PIPE,
    FIFO,
    TERMINAL_MASTER,
    TERMINAL_SLAVE,
    KIND_COUNT,
} link_kind;

enum { MAX_MESSAGE_SIZE = 1000, LARGE_SIZE = 1 << 20 };

/* Except for pipes, input and output are one descriptor. */
typedef struct {
    trace *run;
    link_kind kind;
    endpoint input, output;
    int peer_input, peer_output;

    size_t unread_count; /* in bytes or datagrams, that the peer has sent */
    size_t message_size; /* for the peer's next action */
    bool is_input_ended, is_output_ended, is_peer_closed;
} link_state;

static char buffer[LARGE_SIZE], peer_buffer[LARGE_SIZE];

static bool is_datagram(const link_state *link)
{
    return link->kind == UDP || link->kind == UNIX_DATAGRAM;
}

static void set_option(int fd, int level, int name, int value)
{
    CHECK_OK(setsockopt(fd, level, name, &value, sizeof value));
}

static void set_linger(int fd, int seconds)
{
    CHECK_OK(
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, seconds}, sizeof(struct linger)));
}

static void open_ip_link(link_state *link)
{
    int type = link->kind == TCP ? SOCK_STREAM : SOCK_DGRAM;
    int server = socket(AF_INET, type, 0);
    CHECK(server >= 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    CHECK(bind(server, generic, length) == 0 && getsockname(server, generic, &length) == 0);
    CHECK(type == SOCK_DGRAM || listen(server, 1) == 0);
    if (choose_below(link->run, 2) && link->run->uses_weft) {
        char text[32];
        snprintf(text, sizeof text, "127.0.0.1:%d", ntohs(address.sin_port));
        CHECK_OK(weft_dial(&link->input.io, link->kind == TCP ? "tcp" : "udp", text));
        link->input.fd = weft_fd(link->input.io);
    } else {
        link->input = wrap_descriptor(link->run, socket(AF_INET, type, 0));
        CHECK_OK(connect(link->input.fd, generic, length));
    }
    if (link->kind == TCP) {
        link->peer_input = accept(server, nullptr, nullptr);
        CHECK_OK(close(server));
        set_option(link->peer_input, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(link->input.fd, IPPROTO_TCP, TCP_NODELAY, 1);
        /* A large write must block, so neither buffer may grow. */
        set_option(link->input.fd, SOL_SOCKET, SO_SNDBUF, 64 << 10);
        set_option(link->peer_input, SOL_SOCKET, SO_RCVBUF, 128 << 10);
    } else {
        link->peer_input = server;
        CHECK(getsockname(link->input.fd, generic, &length) == 0 &&
              connect(server, generic, length) == 0);
        set_option(link->input.fd, IPPROTO_IP, IP_RECVERR, (int)choose_below(link->run, 2));
    }
}

/* Returns the subject's end, and stores the peer's. */
static endpoint open_pipe(const link_state *link, bool is_input, int *peer)
{
    if (link->kind == PIPE) {
        int fds[2];
        CHECK_OK(pipe(fds));
        *peer = fds[is_input];
        return wrap_descriptor(link->run, fds[!is_input]);
    }
    const char *path = get_temporary_path("fifo");
    CHECK_OK(mkfifo(path, 0600));
    int both_ends = open(path, O_RDWR); /* so that neither open waits */
    *peer = open(path, is_input ? O_WRONLY : O_RDONLY);
    endpoint end = open_endpoint(link->run, path, is_input ? O_RDONLY : O_WRONLY);
    CHECK(close(both_ends) == 0 && unlink(path) == 0);
    return end;
}

static link_state open_link(trace *run)
{
    link_state link = {.run = run, .kind = (link_kind)run->variant};
    int fds[2];
    if (link.kind == PIPE || link.kind == FIFO) {
        link.input = open_pipe(&link, true, &link.peer_output);
        link.output = open_pipe(&link, false, &link.peer_input);
        return link;
    }
    if (link.kind == TCP || link.kind == UDP) {
        open_ip_link(&link);
    } else {
        struct termios raw_mode = {};
        cfmakeraw(&raw_mode);
        if (link.kind < TERMINAL_MASTER)
            CHECK_OK(socketpair(AF_UNIX, is_datagram(&link) ? SOCK_DGRAM : SOCK_STREAM, 0, fds));
        else if (openpty(&fds[0], &fds[1], nullptr, &raw_mode, nullptr) != 0)
            skip("there are no pseudo-terminals");
        link.input = wrap_descriptor(run, fds[link.kind == TERMINAL_SLAVE]);
        link.peer_input = fds[link.kind != TERMINAL_SLAVE];
    }
    link.output = link.input;
    link.peer_output = link.peer_input;
    return link;
}

/* The peer's actions. Each may run on another thread. */

static void send_from_peer(link_state *link)
{
    fill_pattern(peer_buffer, link->message_size, link->message_size);
    CHECK_EQ(write(link->peer_output, peer_buffer, link->message_size), link->message_size);
}

static void shut_down_peer(link_state *link)
{
    CHECK_OK(shutdown(link->peer_output, SHUT_WR));
}

static void close_peer(link_state *link)
{
    CHECK_OK(close(link->peer_input));
    CHECK(link->peer_output == link->peer_input || close(link->peer_output) == 0);
}

static void reset_peer(link_state *link)
{
    set_linger(link->peer_input, 0);
    close_peer(link);
}

static void receive_at_peer(link_state *link)
{
    for (ssize_t total = 0, size; (size_t)total < link->message_size; total += size)
        CHECK((size = read(link->peer_input, peer_buffer + total,
                           link->message_size - (size_t)total)) > 0);
}

static void close_peer_after_input(link_state *link)
{
    CHECK_EQ(poll(&(struct pollfd){link->peer_input, POLLIN, 0}, 1, -1), 1);
    close_peer(link);
}

typedef void (*peer_action)(link_state *link);
static peer_action delayed_action;

/* The delay makes it likely that the subject has blocked. The results do not depend on that. */
static void *run_delayed_action(void *link)
{
    usleep(300);
    delayed_action(link);
    return nullptr;
}

static uintptr_t start_delayed_action(link_state *link, peer_action action)
{
    delayed_action = action;
    return start_thread(run_delayed_action, link);
}

/* Chooses an action that would end a blocked read, and updates `link` as if it had run. */
static peer_action choose_peer_action(link_state *link, bool is_subject_blocked)
{
    link->message_size = 1 + choose_below(link->run, MAX_MESSAGE_SIZE);
    /* A hang-up discards a terminal's input, and fails only a read that has already blocked. */
    bool can_end = !(is_subject_blocked && is_datagram(link)) &&
                   !(link->kind == TERMINAL_SLAVE && (is_subject_blocked || link->unread_count));
    if (!can_end || choose_below(link->run, 8)) {
        link->unread_count += is_datagram(link) ? 1 : link->message_size;
        return send_from_peer;
    }
    link->is_input_ended = true;
    if (link->kind <= UNIX_STREAM && choose_below(link->run, 2))
        return shut_down_peer;
    link->is_peer_closed = true;
    return link->kind == TCP && choose_below(link->run, 2) ? reset_peer : close_peer;
}

/* TCP may deliver a FIN or a reset after the call that sent it has returned. */
static void wait_for_tcp_event(const link_state *link, short event)
{
    if (link->kind == TCP)
        CHECK_EQ(poll(&(struct pollfd){link->input.fd, event, 0}, 1, -1), 1);
}

static void run_peer_step(link_state *link)
{
    if (link->is_input_ended || link->unread_count > (is_datagram(link) ? 4 : 2000))
        return;
    choose_peer_action(link, false)(link);
    if (link->is_input_ended)
        wait_for_tcp_event(link, POLLRDHUP);
}

static int select_link(const link_state *link, bool may_wait)
{
    weft_case readable = weft_case_readable(link->input.io);
    if (link->input.io)
        return may_wait ? weft_select(&readable, 1) : weft_try_select(&readable, 1);
    return poll(&(struct pollfd){link->input.fd, POLLIN, 0}, 1, may_wait ? -1 : 0) ? 0 : -EAGAIN;
}

/* A stream may deliver one message in parts, so this reads until it has all that is due. */
static void read_and_record(link_state *link, size_t size, size_t split)
{
    size_t due_size = is_datagram(link) ? 0 : link->unread_count < size ? link->unread_count : size;
    ssize_t total = transfer_bytes(link->input, false, buffer, size, split);
    for (ssize_t count; total > 0 && (size_t)total < due_size; total += count)
        CHECK((count = transfer_bytes(link->input, false, buffer + total, due_size - (size_t)total,
                                      0)) > 0);
    if (total > 0)
        link->unread_count -= is_datagram(link) ? 1 : (size_t)total;
    if (total == -EIO && link->kind == TERMINAL_MASTER && !link->input.io)
        total = 0; /* the one intended difference */
    record_input(link->run, "read", buffer, total);
}

static void run_read_step(link_state *link)
{
    size_t size = 1 + choose_below(link->run, 2 * MAX_MESSAGE_SIZE);
    size_t split = choose_below(link->run, 2) * size / 2;
    bool uses_select = choose_below(link->run, 3) == 0;
    if (is_datagram(link) && link->is_peer_closed && !link->unread_count)
        return;
    uintptr_t thread = 0;
    if (!link->unread_count && !link->is_input_ended) {
        record_value(link->run, "try_select", select_link(link, false));
        thread = start_delayed_action(link, choose_peer_action(link, true));
    }
    if (uses_select)
        record_value(link->run, "select", select_link(link, true));
    read_and_record(link, size, split);
    if (thread)
        join_thread(thread);
}

static void write_to_closed_peer(link_state *link, size_t size)
{
    if (link->kind >= TERMINAL_MASTER || (link->kind == UDP && link->unread_count))
        return;
    if (link->kind == UNIX_DATAGRAM)
        link->unread_count = 0; /* the failure discards the input */
    if (record_value(link->run, "write", transfer_bytes(link->output, true, buffer, size, 0)) < 0)
        return;
    wait_for_tcp_event(link, POLLHUP);
    if (link->kind == UDP)
        read_and_record(link, size, 0); /* waits for the ICMP error */
}

static void run_write_step(link_state *link)
{
    bool is_large =
        !is_datagram(link) && link->kind < TERMINAL_MASTER && !choose_below(link->run, 10);
    size_t size = is_large ? LARGE_SIZE : 1 + choose_below(link->run, MAX_MESSAGE_SIZE);
    size_t split = choose_below(link->run, 2) * size / 2;
    fill_pattern(buffer, size, link->run->entry_count);
    if (link->is_peer_closed) {
        write_to_closed_peer(link, size % MAX_MESSAGE_SIZE + 1);
    } else if (link->is_output_ended) {
        record_value(link->run, "write", transfer_bytes(link->output, true, buffer, size, split));
    } else if (is_large && link->kind != UNIX_STREAM && choose_below(link->run, 2)) {
        uintptr_t thread = start_delayed_action(link, close_peer_after_input);
        ssize_t result = transfer_bytes(link->output, true, buffer, size, split);
        join_thread(thread);
        record_value(link->run, "short write", result > 0 && result < LARGE_SIZE ? 1 : result);
        link->is_peer_closed = link->is_input_ended = true;
    } else {
        link->message_size = size;
        uintptr_t thread = start_delayed_action(link, receive_at_peer);
        ssize_t result = transfer_bytes(link->output, true, buffer, size, split);
        join_thread(thread);
        record_input(link->run, "write", peer_buffer, result);
    }
}

static void run_half_close_step(link_state *link)
{
    if (link->kind > UNIX_STREAM || link->is_input_ended)
        return;
    record_value(link->run, "half-close",
                 link->output.io ? weft_close_write(link->output.io)
                                 : convert_result(shutdown(link->output.fd, SHUT_WR)));
    link->is_output_ended = true;
    record_value(link->run, "peer's read", convert_result(read(link->peer_input, peer_buffer, 1)));
}

static void close_link(link_state *link)
{
    bool is_peer_informed = !link->is_peer_closed && !link->is_output_ended && !is_datagram(link);
    if (link->kind == TCP && choose_below(link->run, 2))
        set_linger(link->input.fd, (int)choose_below(link->run, 2));
    if (link->unread_count) /* unread input turns the close into a reset */
        select_link(link, true);
    record_value(link->run, "close", close_endpoint(link->input));
    if (link->output.fd != link->input.fd)
        record_value(link->run, "close", close_endpoint(link->output));
    if (is_peer_informed)
        record_value(link->run, "peer's read",
                     convert_result(read(link->peer_input, peer_buffer, 1)));
    if (!link->is_peer_closed)
        close_peer(link);
}

static void run_link_sequence(trace *run)
{
    link_state link = open_link(run);
    for (unsigned count = choose_below(run, 40); count; count--) {
        unsigned step = choose_below(run, 31);
        (step < 8    ? run_peer_step
         : step < 20 ? run_read_step
         : step < 30 ? run_write_step
                     : run_half_close_step)(&link);
    }
    close_link(&link);
}

/* weft never raises SIGPIPE, but the blocking calls do. */
static void compare_kinds(link_kind first, link_kind last)
{
    signal(SIGPIPE, SIG_IGN);
    for (unsigned kind = first; kind <= last; kind++)
        compare_sequences(run_link_sequence, kind, is_instrumented() ? 6 : 60);
}

FIBER_TEST(stream_sockets_match_system_calls)
{
    compare_kinds(TCP, UNIX_STREAM);
}

FIBER_TEST(datagram_sockets_match_system_calls)
{
    compare_kinds(UDP, UNIX_DATAGRAM);
}

FIBER_TEST(pipes_match_system_calls)
{
    compare_kinds(PIPE, FIFO);
}

FIBER_TEST(terminals_match_system_calls)
{
    compare_kinds(TERMINAL_MASTER, TERMINAL_SLAVE);
}

static void *write_until_error(void *io)
{
    while (weft_write(io, buffer, MAX_MESSAGE_SIZE) > 0)
        continue;
    return nullptr;
}

FIBER_TEST(blocked_reads_and_writes_use_no_cpu)
{
    static trace run = {.uses_weft = true, .random = 1};
    link_state links[KIND_COUNT];
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (run.variant = 0; run.variant < KIND_COUNT; run.variant++) {
        link_state *link = &links[run.variant];
        *link = open_link(&run);
        CHECK_OK(weft_scope_spawn(&scope, read_one_byte, link->input.io));
        if (link->kind != UDP) /* which drops datagrams instead of blocking */
            CHECK_OK(weft_scope_spawn(&scope, write_until_error, link->output.io));
    }
    CHECK_OK(weft_sleep(100 * WEFT_MS));
    check_stays_idle();
    weft_scope_cancel(&scope);
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        close_peer(&links[kind]);
        links[kind].is_peer_closed = true;
        close_link(&links[kind]);
    }
}
