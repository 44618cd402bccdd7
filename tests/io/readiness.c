/* Descriptors whose readiness disagrees with their calls, and closes that block. */
#include "sockets.h"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int try_select_readable(weft_io *io)
{
    return weft_try_select((weft_case[]){weft_case_readable(io)}, 1);
}

FIBER_TEST(queued_socket_error_is_returned_once_and_causes_no_spin)
{
    weft_io *server = open_listener("udp", "127.0.0.1:0");
    weft_io *client = dial_listener(server, "udp");
    CHECK_OK(weft_close(server));
    CHECK_OK(setsockopt(weft_fd(client), IPPROTO_IP, IP_RECVERR, &(int){1}, sizeof(int)));
    send_text(client, "x");
    CHECK_OK(select_readable(client));
    CHECK_OK(try_select_readable(client));
    CHECK_EQ(read_one_byte(client), -ECONNREFUSED);
    CHECK_EQ(try_select_readable(client), -EAGAIN);
    weft_fiber *fibers[] = {spawn_parked(read_one_byte, client),
                            spawn_parked(select_readable, client)};
    check_stays_idle();
    weft_io_abort(client);
    CHECK(join(fibers[0]) == -ESHUTDOWN && join(fibers[1]) == 0);
    CHECK_OK(weft_close(client));
}

static weft_address receiver_address;

static void *send_to_receiver(void *io)
{
    return as_pointer(weft_sendto(io, "y", 1, &receiver_address));
}

static void fill_receiver_queue(void)
{
    for (long sent_count = 1; sent_count;) {
        int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
        CHECK(fd >= 0);
        for (sent_count = 0; sendto(fd, "x", 1, 0, (struct sockaddr *)&receiver_address.storage,
                                    receiver_address.length) == 1;)
            sent_count++;
        CHECK_OK(close(fd));
    }
}

FIBER_TEST(sendto_waits_for_full_unix_receiver_without_spinning)
{
    weft_io *receiver = open_listener("unixgram", get_temporary_path("receiver"));
    weft_io *sender = open_listener("unixgram", get_temporary_path("sender"));
    CHECK_OK(weft_local_address(receiver, &receiver_address));
    int descriptor_count = count_descriptors();
    for (int may_open_descriptors = 0; may_open_descriptors < 2; may_open_descriptors++) {
        fill_receiver_queue();
        rlim_t limit = forbid_descriptors();
        if (may_open_descriptors)
            set_descriptor_limit(limit);
        weft_fiber *fiber = spawn_parked(send_to_receiver, sender);
        check_stays_idle();
        CHECK(!weft_done(fiber) && (long)read_one_byte(receiver) == 1);
        CHECK_EQ(join(fiber), 1);
        set_descriptor_limit(limit);
    }
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(send_to_receiver(sender), -ETIMEDOUT);
    CHECK_EQ(count_descriptors(), descriptor_count);
    weft_fiber *fiber = spawn_parked(send_to_receiver, sender);
    CHECK_OK(weft_close(sender));
    CHECK_EQ(join(fiber), -EBADF);
    CHECK_OK(weft_close(receiver));
}

FIBER_TEST(select_reports_end_of_fifo_whose_writer_left_before_adoption)
{
    const char *path = get_temporary_path("fifo");
    CHECK_OK(mkfifo(path, 0600));
    int read_fd = open(path, O_RDONLY | O_NONBLOCK);
    int write_fd = open(path, O_WRONLY);
    CHECK(fcntl(read_fd, F_SETFL, 0) == 0 && write(write_fd, "hi", 2) == 2 && close(write_fd) == 0);
    weft_io *io = adopt_descriptor(read_fd);
    expect_text(io, "hi");
    CHECK_OK(try_select_readable(io));
    CHECK_EQ(read_one_byte(io), 0);
    CHECK_OK(weft_close(io));
}

static weft_io *fifo;

static void time_out_reading_fifo(void)
{
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(fifo), -ETIMEDOUT);
}

TEST(fifo_awaits_its_first_writer_across_scheduler_runs)
{
    const char *path = get_temporary_path("fifo");
    CHECK(mkfifo(path, 0600) == 0 && weft_open(&fifo, path, O_RDONLY, 0) == 0);
    for (int run = 0; run < 2; run++)
        run_body(1, false, time_out_reading_fifo);
    CHECK_OK(close(open(path, O_WRONLY)));
    CHECK_EQ(read_one_byte(fifo), 0);
    CHECK_OK(weft_close(fifo));
}

static void *discard_until_eof(void *io)
{
    char buffer[4096];
    while (weft_read(io, buffer, sizeof buffer) > 0)
        continue;
    return as_pointer(weft_close(io));
}

FIBER_TEST(bad_address_in_one_write_does_not_fail_the_next)
{
    skip_if_instrumented();
    connection pair = connect_tcp();
    size_t size = 256 << 10;
    char *pages = mmap(nullptr, 2 * size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + size, size, PROT_NONE) == 0);
    CHECK_OK(weft_spawn(nullptr, discard_until_eof, pair.remote));
    ssize_t result = weft_write(pair.local, pages, 2 * size);
    CHECK(result > 0 && result <= (ssize_t)size);
    send_text(pair.local, "x");
    CHECK_OK(weft_close(pair.local));
}

static void *close_handle(void *io)
{
    return as_pointer(weft_close(io));
}

FIBER_TEST(lingering_close_waits_for_peer_without_blocking_worker)
{
    connection pair = connect_tcp();
    CHECK_OK(setsockopt(weft_fd(pair.local), SOL_SOCKET, SO_LINGER, &(struct linger){1, 3600},
                        sizeof(struct linger)));
    char chunk[4096];
    size_t total = 0;
    for (ssize_t size = 0; size >= 0; size = send(weft_fd(pair.local), chunk, sizeof chunk, 0))
        fill_pattern(chunk, sizeof chunk, total += (size_t)size);
    weft_fiber *closer = spawn_parked(close_handle, pair.local);
    CHECK_OK(weft_sleep(10 * WEFT_MS));
    CHECK(!weft_done(closer));
    CHECK_EQ(drain_pattern(pair.remote), total);
    CHECK_OK(join(closer));
    CHECK_OK(weft_close(pair.remote));
}
