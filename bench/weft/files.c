/* Random reads and writes of a file's blocks. Each block begins with its index. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "bench.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_SIZE = 64 << 20,
    CACHED_FIBER_COUNT = 16,
    DIRECT_FIBER_COUNT = 128,
    MAX_TOTAL_SIZE = 1 << 30,
    MAX_TRANSFER_COUNT = 400000,
};

static weft_io *file;
static long block_size, transfers_per_fiber;
static bool is_writing;

static void *transfer_random_blocks(void *seed)
{
    long *block = aligned_alloc((size_t)block_size, (size_t)block_size); /* as Go's is */
    REQUIRE(block);
    uint32_t random = (uint32_t)(long)seed;
    for (long i = 0; i < transfers_per_fiber; i++) {
        random = random * 1664525 + 1013904223;
        long block_index = (long)(random >> 8) % (FILE_SIZE / block_size);
        *block = is_writing ? block_index : -1;
        ssize_t size = is_writing
                           ? weft_pwrite(file, block, (size_t)block_size, block_index * block_size)
                           : weft_pread(file, block, (size_t)block_size, block_index * block_size);
        REQUIRE(size == block_size && *block == block_index);
    }
    free(block);
    return nullptr;
}

static double time_transfers(long fiber_count, long transfer_count)
{
    transfers_per_fiber = transfer_count / fiber_count;
    int64_t start = weft_now();
    join_many(spawn_many(fiber_count, transfer_random_blocks), fiber_count);
    return get_ns_per_op(start, transfers_per_fiber * fiber_count);
}

static double time_cached_transfers(long size)
{
    char path[] = "/var/tmp/weft-bench-XXXXXX";
    long *contents = calloc(1, FILE_SIZE);
    REQUIRE(contents && weft_adopt(&file, mkstemp(path)) == 0 && unlink(path) == 0);
    for (long block_index = 0; block_index < FILE_SIZE / size; block_index++)
        contents[block_index * size / (long)sizeof(long)] = block_index;
    REQUIRE(weft_write(file, contents, FILE_SIZE) == FILE_SIZE);
    free(contents);
    block_size = size;
    long count = MAX_TOTAL_SIZE / size;
    return time_transfers(CACHED_FIBER_COUNT,
                          count < MAX_TRANSFER_COUNT ? count : MAX_TRANSFER_COUNT);
}

static double bench_file_writes(long size)
{
    is_writing = true;
    return time_cached_transfers(size);
}

/* disk.py creates the file. */
static double bench_direct_reads(long count)
{
    block_size = 4096;
    REQUIRE(weft_open(&file, "blocks", O_RDONLY | O_DIRECT, 0) == 0);
    return time_transfers(DIRECT_FIBER_COUNT, count);
}

const workload file_workloads[] = {
    {"file_reads", time_cached_transfers},
    {"file_writes", bench_file_writes},
    {"direct_reads", bench_direct_reads},
    {nullptr, nullptr},
};
