/* The client for every server: one thread on epoll, which checks each reply.
 *
 *   bench-load PATTERN CONNECTIONS SECONDS PORT SERVER_PID
 *
 * After a warm-up it prints, in µs for each operation: the server's CPU time, the part of that in
 * user space, the wall-clock time, and the 99th percentile of latency.
 *
 * The load comes in slices of 100 ms. Before each it prints an empty line and reads a byte of
 * input, so that servers.py can alternate between servers faster than the machine's speed drifts.
 */
#include "messages.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_COUNT = 16,
    LINE_SIZE = 64,
    BLOCK_SIZE = 256 << 10,
    MIB = 1 << 20,
    SAMPLES_MAX = 1 << 23,
    SLICE_US = 100000,
};

typedef enum { REQUESTS, CHURN, PIPELINE, STREAM, PATTERN_COUNT } pattern;

typedef struct {
    int fd;
    size_t sent_size, received_size;
    double send_time;
} client;

static pattern selected_pattern;
static int epoll_fd;
static struct sockaddr_in server_address = {.sin_family = AF_INET};
static char lines[2 * BLOCK_SIZE], buffer[BLOCK_SIZE];
static double operation_count, slice_start_time;
static float latencies[SAMPLES_MAX];
static size_t latency_count;

static void require(bool condition, const char *operation)
{
    if (!condition) {
        fprintf(stderr, "bench-load: %s failed (last error: %s)\n", operation, strerror(errno));
        exit(1);
    }
}

static double read_clock_us(clockid_t clock)
{
    struct timespec time;
    require(clock_gettime(clock, &time) == 0, "reading a clock");
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void send_request(client *self)
{
    if (selected_pattern == STREAM) {
        ssize_t size =
            send(self->fd, lines + self->sent_size % BLOCK_SIZE, BLOCK_SIZE, MSG_DONTWAIT);
        require(size > 0 || errno == EAGAIN, "sending");
        self->sent_size += size > 0 ? (size_t)size : 0;
        return;
    }
    bool is_pipeline = selected_pattern == PIPELINE;
    size_t size = self->sent_size =
        is_pipeline ? (size_t)LINE_COUNT * LINE_SIZE : sizeof REQUEST - 1;
    self->received_size = 0;
    self->send_time = read_clock_us(CLOCK_MONOTONIC);
    require(send(self->fd, is_pipeline ? lines : REQUEST, size, 0) == (ssize_t)size, "sending");
}

static void connect_client(client *self)
{
    struct epoll_event event = {selected_pattern == STREAM ? EPOLLIN | EPOLLOUT : EPOLLIN, {self}};
    int fd = self->fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
                connect(fd, (struct sockaddr *)&server_address, sizeof server_address) == 0 &&
                epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0,
            "connecting");
    send_request(self);
}

/* Returns whether the reply is complete. Of a stream, only the ends of each read are compared. */
static bool check_reply(client *self, size_t size)
{
    if (selected_pattern == REQUESTS || selected_pattern == CHURN) {
        size_t body_size = sizeof BODY - 1;
        require(size > body_size && memcmp(buffer, "HTTP/1.1 200", 12) == 0 &&
                    memcmp(buffer + size - body_size, BODY, body_size) == 0,
                "checking a reply");
        operation_count++;
        return true;
    }
    const char *expected = lines + self->received_size % BLOCK_SIZE;
    size_t compared_size = selected_pattern == STREAM && size > LINE_SIZE ? LINE_SIZE : size;
    require(memcmp(buffer, expected, compared_size) == 0 && buffer[size - 1] == expected[size - 1],
            "checking an echo");
    self->received_size += size;
    operation_count += (double)size / (selected_pattern == STREAM ? MIB : LINE_SIZE);
    return selected_pattern == PIPELINE && self->received_size == self->sent_size;
}

/* Churn ends with a reset, or TIME_WAIT would exhaust the ephemeral ports. */
static void receive_reply(client *self)
{
    ssize_t size = recv(self->fd, buffer, sizeof buffer, 0);
    require(size > 0, "receiving");
    if (!check_reply(self, (size_t)size))
        return;
    if (latency_count < SAMPLES_MAX && self->send_time >= slice_start_time)
        latencies[latency_count++] = (float)(read_clock_us(CLOCK_MONOTONIC) - self->send_time);
    if (selected_pattern != CHURN) {
        send_request(self);
        return;
    }
    setsockopt(self->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(self->fd);
    connect_client(self);
}

/* Returns its duration. */
static double run_slice(void)
{
    require(write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, buffer, 1) >= 0, "pausing");
    slice_start_time = read_clock_us(CLOCK_MONOTONIC);
    double duration;
    while ((duration = read_clock_us(CLOCK_MONOTONIC) - slice_start_time) < SLICE_US) {
        struct epoll_event events[256];
        int count = epoll_wait(epoll_fd, events, 256, 5000);
        require(count > 0, "waiting for a reply");
        for (int i = 0; i < count; i++) {
            if (events[i].events & ~(unsigned)EPOLLOUT)
                receive_reply(events[i].data.ptr);
            if (events[i].events & EPOLLOUT)
                send_request(events[i].data.ptr);
        }
    }
    return duration;
}

/* Returns the time that it spent outside its pauses. */
static double generate_load(double duration)
{
    operation_count = 0;
    latency_count = 0;
    double active_time = 0;
    while (active_time < duration)
        active_time += run_slice();
    return active_time;
}

static int compare_floats(const void *left, const void *right)
{
    return (*(const float *)left > *(const float *)right) -
           (*(const float *)left < *(const float *)right);
}

/* The total CPU time is exact. The kernel divides it between user and system time only by sampling
 * at timer ticks. clocks[1] counts all of those samples, and clocks[2] the ones in user space. */
static void measure_server(pid_t pid, double duration)
{
    clockid_t cpu_clock;
    require(clock_getcpuclockid(pid, &cpu_clock) == 0, "finding the server");
    const clockid_t clocks[] = {cpu_clock, cpu_clock & ~3, (cpu_clock & ~3) | 1};
    double elapsed_us[3];
    for (size_t i = 0; i < 3; i++)
        elapsed_us[i] = -read_clock_us(clocks[i]);
    double active_time = generate_load(duration);
    for (size_t i = 0; i < 3; i++)
        elapsed_us[i] += read_clock_us(clocks[i]);
    qsort(latencies, latency_count, sizeof latencies[0], compare_floats);
    printf("%f %f %f %f\n", elapsed_us[0] / operation_count,
           elapsed_us[0] * elapsed_us[2] / elapsed_us[1] / operation_count,
           active_time / operation_count, latencies[latency_count * 99 / 100]);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"requests", "churn", "pipeline", "stream"};
    while (argc == 6 && selected_pattern < PATTERN_COUNT &&
           strcmp(argv[1], names[selected_pattern]) != 0)
        selected_pattern++;
    require(argc == 6 && selected_pattern < PATTERN_COUNT, "reading the arguments");
    for (size_t i = 0; i < sizeof lines; i++)
        lines[i] = (char)(i % LINE_SIZE == LINE_SIZE - 1 ? '\n' : 'a' + i % BLOCK_SIZE % 23);
    server_address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    server_address.sin_port = htons((uint16_t)strtol(argv[4], nullptr, 10));
    epoll_fd = epoll_create1(0);
    size_t count = strtoul(argv[2], nullptr, 10);
    client *clients = calloc(count, sizeof *clients);
    require(clients, "allocating");
    for (size_t i = 0; i < count; i++)
        connect_client(&clients[i]);
    double duration = strtod(argv[3], nullptr) * 1e6;
    generate_load(duration / 8);
    measure_server((pid_t)strtol(argv[5], nullptr, 10), duration);
    free(clients);
    return 0;
}
