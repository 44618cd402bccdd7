/* Runs one seeded sequence of calls on a weft handle and on blocking system calls, and compares the
 * two traces. */
#ifndef DIFFERENTIAL_H
#define DIFFERENTIAL_H

#include "sockets.h"

#include <sys/uio.h>

typedef struct {
    bool uses_weft;
    unsigned variant;
    uint32_t seed, random;
    size_t entry_count;
    struct {
        const char *label;
        long value;
    } entries[400];
} trace;

/* A descriptor that is called through `io` if that is set, or else directly. */
typedef struct {
    int fd;
    weft_io *io;
} endpoint;

static inline unsigned choose_below(trace *run, unsigned limit)
{
    return next_random(&run->random) / 16 % limit;
}

static inline long record_value(trace *run, const char *label, long value)
{
    CHECK(run->entry_count < sizeof run->entries / sizeof run->entries[0]);
    run->entries[run->entry_count].label = label;
    return run->entries[run->entry_count++].value = value;
}

/* Records `result`, and a hash of that many bytes. */
static inline long record_input(trace *run, const char *label, const char *bytes, ssize_t result)
{
    uint32_t hash = 0;
    for (ssize_t i = 0; i < result; i++)
        hash = hash * 31 + (unsigned char)bytes[i];
    record_value(run, "hash", hash / 2);
    return record_value(run, label, result);
}

static inline ssize_t convert_result(ssize_t result)
{
    return result < 0 ? -errno : result;
}

static inline endpoint wrap_descriptor(const trace *run, int fd)
{
    CHECK(fd >= 0);
    return (endpoint){fd, run->uses_weft ? adopt_descriptor(fd) : nullptr};
}

static inline endpoint open_endpoint(const trace *run, const char *path, int flags)
{
    weft_io *io = nullptr;
    if (run->uses_weft)
        CHECK_OK(weft_open(&io, path, flags, 0600));
    int fd = io ? weft_fd(io) : open(path, flags, 0600);
    CHECK(fd >= 0);
    return (endpoint){fd, io};
}

/* Transfers in two buffers, of which the first has `split` bytes, or in one if that is 0. */
static inline ssize_t transfer_bytes(endpoint end, bool is_write, char *bytes, size_t size,
                                     size_t split)
{
    struct iovec iov[] = {{bytes, split}, {bytes + split, size - split}};
    if (!end.io)
        return convert_result(is_write ? writev(end.fd, iov, 2) : readv(end.fd, iov, 2));
    if (split)
        return is_write ? weft_writev(end.io, iov, 2) : weft_readv(end.io, iov, 2);
    return is_write ? weft_write(end.io, bytes, size) : weft_read(end.io, bytes, size);
}

static inline int close_endpoint(endpoint end)
{
    return end.io ? weft_close(end.io) : (int)convert_result(close(end.fd));
}

static inline void compare_traces(const trace *expected, const trace *actual)
{
    for (size_t i = 0; i < expected->entry_count; i++) {
        if (i < actual->entry_count && expected->entries[i].value == actual->entries[i].value)
            continue;
        for (size_t j = 0; j < i; j++)
            printf("%s %ld\n", expected->entries[j].label, expected->entries[j].value);
        fail(__FILE__, __LINE__, "variant %u, seed %u: %s is %ld, expected %ld", actual->variant,
             actual->seed, expected->entries[i].label, actual->entries[i].value,
             expected->entries[i].value);
    }
    CHECK_EQ(actual->entry_count, expected->entry_count);
}

/* Every fourth seed runs with its transfers batched. */
static inline void compare_sequences(void (*run_sequence)(trace *), unsigned variant,
                                     long seed_count)
{
    static trace expected, actual;
    for (uint32_t seed = 1; seed <= (uint32_t)seed_count; seed++) {
        expected = (trace){.variant = variant, .seed = seed, .random = seed * 2654435761U};
        actual = expected;
        actual.uses_weft = true;
        run_sequence(&expected);
        if (seed % 4 == 1)
            start_batching();
        run_sequence(&actual);
        if (seed % 4 == 1)
            stop_batching();
        compare_traces(&expected, &actual);
    }
}

#endif
