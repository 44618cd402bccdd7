/* Clients and background threads free each other's blocks, and contend for jemalloc's one arena. */
#include "driver.h"

#include <jemalloc/jemalloc.h>
#include <stdatomic.h>
#include <stdcountof.h>
#include <unistd.h>

const char *malloc_conf = "narenas:1";

typedef struct {
    size_t size;
    unsigned char bytes[]; /* each is the low byte of `size` */
} block;

static _Atomic(block *) shared_blocks[256];
static atomic_long live_block_count;
static atomic_bool is_stopping;
static uintptr_t background_threads[2];
static uint64_t *allocation_counters[CLIENT_COUNT]; /* addresses in jemalloc's thread-local data */

/* One size in 16 can exceed the limit of the thread cache, and so always locks the arena. */
static block *allocate_block(uint32_t *random)
{
    size_t limit = next_random(random) % 16 ? 512 : 65536, size = 1 + next_random(random) % limit;
    block *allocated = malloc(sizeof(block) + size);
    CHECK(allocated);
    allocated->size = size;
    memset(allocated->bytes, (unsigned char)size, size);
    live_block_count++;
    return allocated;
}

static void *check_and_free_block(void *pointer)
{
    block *freed = pointer;
    if (freed) {
        CHECK_EQ(sallocx(freed, 0), nallocx(sizeof(block) + freed->size, 0));
        CHECK_EQ(freed->bytes[0], (unsigned char)freed->size);
        CHECK_OK(memcmp(freed->bytes, freed->bytes + 1, freed->size - 1));
        live_block_count--;
        free(freed);
    }
    return nullptr;
}

static void replace_blocks_and_sleep(uint32_t *random)
{
    for (int i = 0; i < 40; i++) {
        size_t index = next_random(random) % countof(shared_blocks);
        check_and_free_block(atomic_exchange(&shared_blocks[index], allocate_block(random)));
    }
    CHECK_OK(usleep(100));
}

static void *replace_blocks_until_stopped(void *seed)
{
    uint32_t random = (uint32_t)(long)seed;
    while (!is_stopping)
        replace_blocks_and_sleep(&random);
    return nullptr;
}

#define READ_CONTROL(name, value) \
    CHECK_OK(mallctl(name, (void *)&(value), &(size_t){sizeof(value)}, nullptr, 0))

/* Appends the state that jemalloc keeps for the client, as it is after all clients have set theirs.
 */
static void exchange_blocks(client *self, bool uses_cache)
{
    CHECK_OK(mallctl("thread.tcache.enabled", nullptr, nullptr, &uses_cache, sizeof uses_cache));
    READ_CONTROL("thread.allocatedp", allocation_counters[self->index]);
    uint32_t random = (uint32_t)self->index + 1;
    for (int round = 0; round < 5; round++) {
        block *held = allocate_block(&random);
        replace_blocks_and_sleep(&random);
        check_and_free_block(held);
    }
    wait_for_all_clients();

    uint64_t *counter;
    READ_CONTROL("thread.allocatedp", counter);
    READ_CONTROL("thread.tcache.enabled", uses_cache);
    CHECK_EQ(counter, allocation_counters[self->index]);
    int owner_count = 0;
    for (int i = 0; i < CLIENT_COUNT; i++)
        owner_count += allocation_counters[i] == counter;
    append_result(self, "cache %s, counter owners %d", uses_cache ? "on" : "off", owner_count);
}

static void exchange_with_cache(client *self)
{
    exchange_blocks(self, true);
}

static void exchange_without_cache(client *self)
{
    exchange_blocks(self, false);
}

static void free_in_new_thread(client *self)
{
    uint32_t random = (uint32_t)self->index + 1;
    join_thread(start_thread(check_and_free_block, allocate_block(&random)));
    exchange_with_cache(self);
}

static void allocate_too_much(client *self)
{
    exchange_with_cache(self);
    errno = 0;
    void *volatile pointer = malloc(PTRDIFF_MAX);
    CHECK(!pointer);
    append_result(self, ", errno %s", strerrorname_np(errno));
}

static void set_up(void)
{
    unsigned arena_count;
    READ_CONTROL("opt.narenas", arena_count);
    CHECK_EQ(arena_count, 1);
    for (size_t i = 0; i < countof(background_threads); i++)
        background_threads[i] =
            start_thread(replace_blocks_until_stopped, as_pointer(-1 - (long)i));
}

static void tear_down(void)
{
    is_stopping = true;
    for (size_t i = 0; i < countof(background_threads); i++)
        join_thread(background_threads[i]);
    for (size_t i = 0; i < countof(shared_blocks); i++)
        check_and_free_block(shared_blocks[i]);
    CHECK_EQ(atomic_load(&live_block_count), 0);
}

const workload client_workload = {
    .scenarios =
        {
            {400, exchange_with_cache, "cache on, counter owners 1"},
            {400, exchange_without_cache, "cache off, counter owners 1"},
            {100, free_in_new_thread, "cache on, counter owners 1"},
            {100, allocate_too_much, "cache on, counter owners 1, errno ENOMEM"},
        },
    .set_up = set_up,
    .tear_down = tear_down,
};
