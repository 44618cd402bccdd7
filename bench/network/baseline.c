/* The baseline for the responder: a bare io_uring loop, with no fibers, deadlines or short writes.
 */
#include "messages.h"

#include <liburing.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_COUNT = 1024, BUFFER_SIZE = 1024 + 64, ACCEPT = 0, RECEIVE, SEND, KIND_COUNT };

static struct io_uring ring;
static alignas(4096) struct io_uring_buf buffer_ring_entries[BUFFER_COUNT];
static char buffers[BUFFER_COUNT][BUFFER_SIZE];

static void require(bool condition, const char *operation)
{
    if (!condition) {
        fprintf(stderr, "bench-baseline: %s failed\n", operation);
        exit(1);
    }
}

static void queue_request(int kind, int fd)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);
    require(sqe, "queueing");
    if (kind == ACCEPT) {
        io_uring_prep_multishot_accept(sqe, fd, nullptr, nullptr, 0);
    } else if (kind == RECEIVE) {
        io_uring_prep_recv_multishot(sqe, fd, nullptr, 0, 0);
        sqe->flags |= IOSQE_BUFFER_SELECT;
        sqe->buf_group = 0;
    } else {
        io_uring_prep_send(sqe, fd, REPLY, sizeof REPLY - 1, MSG_NOSIGNAL);
        sqe->flags |= IOSQE_CQE_SKIP_SUCCESS;
    }
    io_uring_sqe_set_data64(sqe, (uint64_t)fd * KIND_COUNT + (uint64_t)kind);
}

static void provide_buffer(unsigned buffer_id)
{
    struct io_uring_buf_ring *buffer_ring = (struct io_uring_buf_ring *)buffer_ring_entries;
    io_uring_buf_ring_add(buffer_ring, buffers[buffer_id], BUFFER_SIZE, (unsigned short)buffer_id,
                          BUFFER_COUNT - 1, 0);
    io_uring_buf_ring_advance(buffer_ring, 1);
}

static void handle_completion(const struct io_uring_cqe *cqe)
{
    int kind = (int)(cqe->user_data % KIND_COUNT);
    int fd = (int)(cqe->user_data / KIND_COUNT);
    if (cqe->flags & IORING_CQE_F_BUFFER)
        provide_buffer(cqe->flags >> IORING_CQE_BUFFER_SHIFT);
    if (kind == ACCEPT && cqe->res >= 0)
        queue_request(RECEIVE, cqe->res);
    else if (kind == RECEIVE && cqe->res > 0)
        queue_request(SEND, fd);
    if (kind == RECEIVE && cqe->res <= 0 && cqe->res != -ENOBUFS)
        close(fd);
    else if (kind != SEND && !(cqe->flags & IORING_CQE_F_MORE))
        queue_request(kind, fd);
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    require(listener >= 0, "socket");
    require(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
                bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(listener, 4096) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ==
                    0,
            "listening");
    struct io_uring_buf_reg registration = {(uintptr_t)buffer_ring_entries,
                                            .ring_entries = BUFFER_COUNT};
    require(io_uring_queue_init(4096, &ring,
                                IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) == 0 &&
                io_uring_register_ring_fd(&ring) == 1 &&
                io_uring_register_buf_ring(&ring, &registration, 0) == 0,
            "setting up io_uring");
    for (unsigned buffer_id = 0; buffer_id < BUFFER_COUNT; buffer_id++)
        provide_buffer(buffer_id);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    for (queue_request(ACCEPT, listener);;) {
        io_uring_submit_and_wait(&ring, 1);
        unsigned head;
        unsigned count = 0;
        const struct io_uring_cqe *cqe;
        io_uring_for_each_cqe (&ring, head, cqe) {
            handle_completion(cqe);
            count++;
        }
        io_uring_cq_advance(&ring, count);
    }
}
