/* Whole programs, and channels of larger items. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

enum { MESSAGE_COUNT = 4000000 };

typedef struct {
    long *items, *scratch;
    long count;
} range;

static void merge_halves(const long *left, const long *middle, const long *end, long *output)
{
    for (const long *right = middle; left < middle || right < end;)
        *output++ = right == end || (left < middle && *left <= *right) ? *left++ : *right++;
}

/* Each half of more than 256 items gets a fiber. */
static void *merge_sort(void *arg)
{
    const range *input = arg;
    if (input->count < 2)
        return nullptr;
    long half = input->count / 2;
    range left = {input->items, input->scratch, half};
    weft_fiber *left_fiber = nullptr;
    if (half > 256)
        REQUIRE(weft_spawn(&left_fiber, merge_sort, &left) == 0);
    else
        merge_sort(&left);
    merge_sort(&(range){input->items + half, input->scratch + half, input->count - half});
    REQUIRE(!left_fiber || weft_join(left_fiber, nullptr) == 0);
    merge_halves(input->items, input->items + half, input->items + input->count, input->scratch);
    memcpy(input->items, input->scratch, (size_t)input->count * sizeof(long));
    return nullptr;
}

static double bench_sort(long count)
{
    long *items = new_random_items(2 * count);
    int64_t start = weft_now();
    merge_sort(&(range){items, items + count, count});
    double ns_per_op = get_ns_per_op(start, count);
    check_sorted_and_free(items, count);
    return ns_per_op;
}

static weft_chan **mailboxes;
static long member_count;
static weft_waitgroup members_started;

static weft_fiber **spawn_members(long count, size_t capacity, weft_fn member_fn)
{
    member_count = count;
    REQUIRE((mailboxes = calloc((size_t)count, sizeof(weft_chan *))));
    for (long i = 0; i < count; i++)
        mailboxes[i] = new_chan(capacity);
    weft_waitgroup_add(&members_started, (int)count);
    weft_fiber **fibers = spawn_many(count, member_fn);
    REQUIRE(weft_waitgroup_wait(&members_started) == 0);
    return fibers;
}

static void *forward_token(void *index)
{
    weft_chan *input = mailboxes[(long)index];
    weft_chan *output = mailboxes[((long)index + 1) % member_count];
    weft_waitgroup_done(&members_started);
    long token = 0;
    for (long round = 0; round < MESSAGE_COUNT / member_count; round++)
        REQUIRE(weft_chan_recv(input, &token) == 0 &&
                weft_chan_send(output, &(long){token + 1}) == 0);
    return to_pointer(token);
}

static double bench_ring(long count)
{
    weft_fiber **fibers = spawn_members(count, 1, forward_token);
    int64_t start = weft_now();
    long token = 0;
    REQUIRE(weft_chan_send(mailboxes[0], &token) == 0);
    join_many(fibers, count);
    REQUIRE(weft_chan_recv(mailboxes[0], &token) == 0 && token == MESSAGE_COUNT);
    return get_ns_per_op(start, MESSAGE_COUNT);
}

static void *receive_messages(void *index)
{
    weft_waitgroup_done(&members_started);
    long sum = 0;
    for (long message; weft_chan_recv(mailboxes[(long)index], &message) == 0;)
        sum += message;
    return to_pointer(sum);
}

static double bench_chat(long count)
{
    weft_fiber **fibers = spawn_members(count, 4, receive_messages);
    int64_t start = weft_now();
    for (long message = 0; message < MESSAGE_COUNT / count; message++) {
        for (long i = 0; i < count; i++)
            REQUIRE(weft_chan_send(mailboxes[i], &(long){1}) == 0);
    }
    for (long i = 0; i < count; i++)
        weft_chan_close(mailboxes[i]);
    REQUIRE(join_many(fibers, count) == MESSAGE_COUNT);
    return get_ns_per_op(start, MESSAGE_COUNT);
}

static void *send_items(void *chan)
{
    char item[4096] = {1};
    for (long i = 0; i < MESSAGE_COUNT; i++)
        REQUIRE(weft_chan_send(chan, item) == 0);
    weft_chan_close(chan);
    return nullptr;
}

static double bench_items(long size)
{
    weft_chan *chan;
    char item[4096];
    REQUIRE(size <= (long)sizeof item && weft_chan_new(&chan, (size_t)size, 64) == 0);
    int64_t start = weft_now();
    REQUIRE(weft_spawn(nullptr, send_items, chan) == 0);
    long sum = 0;
    while (weft_chan_recv(chan, item) == 0)
        sum += item[0];
    REQUIRE(sum == MESSAGE_COUNT);
    return get_ns_per_op(start, MESSAGE_COUNT);
}

const workload program_workloads[] = {
    {"sort", bench_sort},   {"ring", bench_ring}, {"chat", bench_chat},
    {"items", bench_items}, {nullptr, nullptr},
};
