#include "sequences.h"

#include <pthread.h>
#include <weft/weft.h>

int local_fd, peer_fd;
char buffer[64];
char large_data[3 << 20];
volatile sig_atomic_t signal_count;

long print_result(const char *call, long result)
{
    printf("%s = %ld, errno %d\n", call, result, errno);
    return result;
}

#ifdef ON_FIBERS
static weft_fiber *peer;

void start_peer(void *(*fn)(void *), void *arg)
{
    REQUIRE(weft_spawn(&peer, fn, arg));
}

void join_peer(void)
{
    REQUIRE(weft_join(peer, nullptr));
}
#else
static pthread_t peer;

void start_peer(void *(*fn)(void *), void *arg)
{
    REQUIRE(-pthread_create(&peer, nullptr, fn, arg));
}

void join_peer(void)
{
    REQUIRE(-pthread_join(peer, nullptr));
}
#endif

void *run_peer_script(void *script)
{
    for (const char *step = script; *step; step++) {
        usleep(2000);
        if (*step == '.') {
            close(peer_fd);
        } else if (*step == '!') {
            setsockopt(peer_fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
            close(peer_fd);
        } else if (*step == '<') {
            static char received[sizeof large_data];
            size_t received_size = 0;
            for (ssize_t size; received_size < sizeof received &&
                               (size = read(peer_fd, received + received_size,
                                            sizeof received - received_size)) > 0;)
                received_size += (size_t)size;
            REQUIRE(-(memcmp(received, large_data, sizeof large_data) != 0));
        } else {
            REQUIRE(write(peer_fd, step, 1));
        }
    }
    return nullptr;
}

void open_unix_pair(int type)
{
    int pair_fds[2];
    REQUIRE(socketpair(AF_UNIX, type, 0, pair_fds));
    local_fd = pair_fds[0], peer_fd = pair_fds[1];
}

static void count_signal(int)
{
    signal_count++;
}

void install_counting_handler(int number)
{
    signal(number, count_signal);
}

static void *run_all_sequences(void *unused)
{
    test_thread_locals();
    test_stdio();
    test_process_calls();
    test_mutexes();
    test_other_locks();
    test_receives();
    test_timeouts_and_modes();
    test_sends();
    test_datagrams();
    test_connects();
    test_readiness();
    test_pipes_and_files();
    test_children_sleeps_and_lookups();
    return unused;
}

#ifdef ON_FIBERS
/* weft_run's own fiber is pinned, and so is not a virtual thread. */
static void *spawn_sequences(void *unused)
{
    REQUIRE(weft_spawn(nullptr, run_all_sequences, nullptr));
    return unused;
}
#endif

int main(void)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
#ifdef ON_FIBERS
    REQUIRE(weft_run(&(weft_config){.workers = 1}, spawn_sequences, nullptr, nullptr));
#else
    pthread_t thread;
    REQUIRE(-pthread_create(&thread, nullptr, run_all_sequences, nullptr));
    REQUIRE(-pthread_join(thread, nullptr));
#endif
    print_destroyed_values();
    return 0;
}
