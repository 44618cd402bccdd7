/* Calls each function that the manual shows, and checks its documented behaviour. */
#include "harness.h"

#include "snippets.h"

#include <sys/socket.h>
#include <unistd.h>

static weft_chan *create_chan(size_t item_size, size_t capacity)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, item_size, capacity));
    return chan;
}

PARALLEL_TEST(recursive_spawn_computes_fibonacci)
{
    CHECK_EQ(fibonacci(as_pointer(20)), 6765);
}

FIBER_TEST(receiver_drains_closed_channel)
{
    line_chan lines;
    const char *line = "warp";
    char printed[16] = {0};
    CHECK_OK(WEFT_CHAN_NEW(&lines, 1));
    CHECK_OK(WEFT_CHAN_SEND(lines, &line));
    weft_chan_close(lines.chan);
    CHECK(freopen("printed", "w+", stdout));
    print_until_closed(lines);
    CHECK_EQ(fseek(stdout, 0, SEEK_SET), 0);
    CHECK(fgets(printed, sizeof printed, stdout) && strcmp(printed, "warp\n") == 0);
    weft_chan_free(lines.chan);
}

FIBER_TEST(select_returns_job_or_supervisor_exit)
{
    weft_chan *jobs = create_chan(sizeof(int), 1);
    weft_fiber *supervisor = spawn(sleep_forever, nullptr);
    int job = 0;
    CHECK_OK(weft_chan_send(jobs, &(int){7}));
    CHECK(next_job(jobs, supervisor, &job) == 0 && job == 7);
    weft_cancel(supervisor);
    CHECK_EQ(next_job(jobs, supervisor, &job), -ESRCH);
    join(supervisor);
    weft_chan_free(jobs);
}

FIBER_TEST(request_returns_reply_or_times_out)
{
    weft_chan *chan = create_chan(sizeof(int), 1);
    weft_chan *empty_chan = create_chan(sizeof(int), 0);
    int reply = 0;
    CHECK(send_request(chan, chan, 42, &reply) == 0 && reply == 42);
    CHECK_EQ(send_request(chan, empty_chan, 42, &reply), -ETIMEDOUT);
    weft_chan_free(chan);
    weft_chan_free(empty_chan);
}

static void *fetch_or_throw(void *url)
{
    if (!*(char *)url)
        weft_throw(-ENOENT);
    record_event(*(char *)url);
    return nullptr;
}

FIBER_TEST(scope_joins_children_and_returns_first_error)
{
    CHECK_OK(fetch_all(fetch_or_throw, (char *[]){"a", "b"}, 2));
    CHECK_EVENTS("ab");
    CHECK_EQ(fetch_all(fetch_or_throw, (char *[]){"c", ""}, 2), -ENOENT);
}

static void *fill_and_throw(void *buffer)
{
    memset(buffer, 1, 4096);
    weft_throw(-EIO);
}

static void *throw_with_buffer(void *unused)
{
    (void)unused;
    return with_buffer(fill_and_throw);
}

TEST(throw_passes_through_cleanup_handler)
{
    CHECK_EQ(weft_try(throw_with_buffer, nullptr, nullptr), -EIO);
}

PARALLEL_TEST(tasks_count_tree_nodes)
{
    tree_node nodes[100] = {};
    for (int i = 1; i < 100; i++)
        *(i % 2 ? &nodes[i / 2].left : &nodes[i / 2 - 1].right) = &nodes[i];
    CHECK_EQ(count_nodes(nodes), 100);
}

FIBER_TEST(cancelled_fiber_sends_final_message)
{
    weft_chan *peer = create_chan(1, 1);
    weft_cancel(weft_self());
    say_goodbye(peer);
    CHECK_OK(weft_chan_try_recv(peer, nullptr));
    weft_chan_free(peer);
}

static weft_io *listen_on_ephemeral_port(const char *host, char address[WEFT_ADDRESS_MAX])
{
    weft_io *listener;
    weft_address bound;
    snprintf(address, WEFT_ADDRESS_MAX, "%s:0", host);
    CHECK_OK(weft_listen(&listener, "tcp", address));
    CHECK_OK(weft_local_address(listener, &bound));
    snprintf(address, WEFT_ADDRESS_MAX, "%s:%d", host, weft_address_port(&bound));
    return listener;
}

static void *run_server(void *address)
{
    return as_pointer(serve(address));
}

/* The port is unbound until the server starts, so this uses an address that no other test binds. */
FIBER_TEST(server_replies_until_cancelled)
{
    char address[WEFT_ADDRESS_MAX];
    CHECK_OK(weft_close(listen_on_ephemeral_port("127.87.69.70", address)));
    weft_fiber *server = spawn(run_server, address);
    wait_until_parked(weft_sched_self(), server);
    weft_io *io;
    weft_reader reader;
    char buffer[64];
    char reply[64];
    CHECK_OK(weft_dial(&io, "tcp", address));
    CHECK_EQ(weft_write(io, "warp\n", 5), 5);
    weft_reader_init(&reader, io, buffer, sizeof buffer);
    CHECK(weft_read_line(&reader, reply, sizeof reply) > 0 && strcmp(reply, "hello, warp\n") == 0);
    CHECK_OK(weft_close(io));
    weft_cancel(server);
    CHECK_EQ(join(server), -ECANCELED);
}

int library_query(void *connection, const char *text)
{
    int fd = *(int *)connection;
    return write(fd, text, strlen(text)) > 0 && read(fd, &(char){0}, 1) == 1 ? 0 : -1;
}

FIBER_TEST(hooked_call_respects_timeout)
{
    int sockets[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    CHECK_EQ(write(sockets[1], "!", 1), 1);
    CHECK_OK(query_within_a_second(&sockets[0], "answered"));
    CHECK_EQ(query_within_a_second(&sockets[0], "ignored"), -ETIMEDOUT);
}

/* Returns the size of the message. Its reads are small, so the client sends faster than it
 * receives. */
static void *receive_message(void *listener)
{
    weft_tls_config *config;
    weft_io *io;
    weft_tls *tls;
    char buffer[1024];
    long total_size = 0;
    ssize_t size;
    CHECK_OK(weft_tls_server_config(&config, "cert.pem", "key.pem"));
    CHECK_OK(weft_accept(listener, &io));
    CHECK_OK(weft_tls_server(&tls, io, config));
    while ((size = weft_tls_read(tls, buffer, sizeof buffer)) > 0)
        total_size += size;
    CHECK_OK(size);
    weft_tls_free(tls);
    weft_tls_config_free(config);
    CHECK_OK(weft_close(io));
    return as_pointer(total_size);
}

FIBER_TEST(tls_client_delivers_whole_message)
{
    static char message[1 << 20];
    char address[WEFT_ADDRESS_MAX];
    weft_io *listener = listen_on_ephemeral_port("localhost", address);
    weft_fiber *server = spawn(receive_message, listener);
    weft_tls_config *config;
    CHECK_OK(weft_tls_client_config(&config, "cert.pem"));
    CHECK_OK(send_message(config, address, message, sizeof message));
    CHECK_EQ(join(server), sizeof message);
    weft_tls_config_free(config);
    CHECK_OK(weft_close(listener));
}
