/* Sequences that depend on the caller's identity as a thread: thread-locals, stdio's locks, fork,
 * dlopen and credentials. */
#include "sequences.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifndef PLUGIN_PATH
#define PLUGIN_PATH "libsequences_plugin.so"
#endif

static thread_local long local_value = 7;
static pthread_key_t key;
static long destroyed_sum;
static pthread_t first_thread;
static sem_t peer_turn, own_turn;

static void pass_turn(sem_t *next_turn, sem_t *turn)
{
    REQUIRE(sem_post(next_turn));
    REQUIRE(sem_wait(turn));
}

/* It sees the thread-locals of the thread that set `value`. */
static void destroy_value(void *value)
{
    __atomic_fetch_add(&destroyed_sum, (long)value + local_value, __ATOMIC_RELAXED);
}

static int increment_plugin_values(void)
{
    void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    REQUIRE(-!plugin);
    return ((int (*)(void))dlsym(plugin, "increment_values"))();
}

static void print_identity(void)
{
    printf("errno %d\n", errno);
    PRINT_CALL(local_value);
    PRINT_CALL(pthread_getspecific(key));
    PRINT_CALL(pthread_equal(pthread_self(), first_thread));
    PRINT_CALL(increment_plugin_values());
}

static void *use_own_identity(void *unused)
{
    errno = 0;
    print_identity();
    local_value = 20;
    pthread_setspecific(key, (void *)300);
    errno = ENOENT;
    pass_turn(&own_turn, &peer_turn);
    print_identity();
    return unused;
}

/* It must come first, because a later peer may inherit the values of an earlier one. */
void test_thread_locals(void)
{
    REQUIRE(sem_init(&peer_turn, 0, 0) | sem_init(&own_turn, 0, 0));
    REQUIRE(-pthread_key_create(&key, destroy_value));
    first_thread = pthread_self();
    local_value = 1;
    pthread_setspecific(key, (void *)4000);
    start_peer(use_own_identity, nullptr);
    errno = EBADF;
    REQUIRE(sem_wait(&own_turn));
    print_identity();
    REQUIRE(sem_post(&peer_turn));
    join_peer();
    PRINT_CALL(increment_plugin_values());
}

void print_destroyed_values(void)
{
    PRINT_CALL(destroyed_sum);
}

static FILE *stream;

static void *write_to_locked_stream(void *unused)
{
    PRINT_CALL(ftrylockfile(stream) != 0);
    REQUIRE(sem_post(&own_turn));
    REQUIRE(-ferror(stream));
    REQUIRE(fprintf(stream, "peer %d", 1));
    return unused;
}

void test_stdio(void)
{
    char *text;
    size_t size;
    REQUIRE(-!(stream = open_memstream(&text, &size)));
    flockfile(stream);
    start_peer(write_to_locked_stream, nullptr);
    REQUIRE(sem_wait(&own_turn));
    usleep(2000);
    PRINT_CALL(fputs("owner, ", stream) >= 0);
    funlockfile(stream);
    join_peer();
    PRINT_CALL(fclose(stream));
    puts(text);
    free(text);
}

static void *get_local_value(void *)
{
    return (void *)local_value;
}

static int run_forked_child(void)
{
    pthread_t thread;
    void *result;
    pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    REQUIRE(-pthread_create(&thread, nullptr, get_local_value, nullptr));
    REQUIRE(-pthread_join(thread, &result));
    REQUIRE(-pthread_mutex_lock(&mutex));
    REQUIRE(-(mutex.__data.__owner != gettid()));
    REQUIRE(setgid(getgid()));
    return (int)(10 * (long)result + local_value);
}

static void *print_user_on_system_thread(void *unused)
{
    pass_turn(&own_turn, &peer_turn);
    PRINT_CALL(syscall(SYS_geteuid));
    return unused;
}

void test_process_calls(void)
{
    pid_t child = fork();
    if (!child)
        _exit(run_forked_child());
    int status = 0;
    REQUIRE(waitpid(child, &status, 0));
    PRINT_CALL(WEXITSTATUS(status));
    PRINT_CALL(system("exit 3")); /* NOLINT(bugprone-command-processor, cert-env33-c) */

    /* Without privileges, both builds get EPERM. */
    pthread_t thread;
    uid_t user = geteuid();
    REQUIRE(-pthread_create(&thread, nullptr, print_user_on_system_thread, nullptr));
    REQUIRE(sem_wait(&own_turn));
    PRINT_CALL(seteuid(user + 1));
    PRINT_CALL(syscall(SYS_geteuid));
    REQUIRE(sem_post(&peer_turn));
    REQUIRE(-pthread_join(thread, nullptr));
    PRINT_CALL(seteuid(user));
    PRINT_CALL(setuid(getuid()));

    pthread_attr_t attributes;
    cpu_set_t cpus;
    clockid_t clock;
    char *stack;
    size_t stack_size;
    PRINT_CALL(pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus));
    PRINT_CALL(CPU_ISSET(sched_getcpu(), &cpus));
    PRINT_CALL(pthread_getschedparam(pthread_self(), &status, &(struct sched_param){}));
    PRINT_CALL(pthread_getcpuclockid(pthread_self(), &clock));
    PRINT_CALL(clock_gettime(clock, &(struct timespec){}));
    PRINT_CALL(pthread_kill(pthread_self(), 0));
    PRINT_CALL(pthread_getattr_np(pthread_self(), &attributes));
    PRINT_CALL(pthread_attr_getstack(&attributes, (void **)&stack, &stack_size));
    PRINT_CALL((uintptr_t)&cpus - (uintptr_t)stack < stack_size && stack_size >= 1 << 20);
    PRINT_CALL((toupper)('a'));
    pthread_attr_destroy(&attributes);
}
