/* The fiber owns its proxy, except for `call` and its result between a request and its response.
 * The two semaphores order those. Only the thread changes `status` from IDLE to EXITED, and only
 * the fiber makes the other changes, so a request never goes to a thread that is exiting. */
#include "hooks/proxy_thread.h"

#include "hooks/hook.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

DECLARE_REAL(pthread_join)

constexpr int64_t IDLE_TIMEOUT = 200 * WEFT_MS;
constexpr int64_t START_RETRY_INTERVAL = 10 * WEFT_MS;

typedef enum : unsigned { PROXY_EXITED, PROXY_IDLE, PROXY_BUSY } proxy_status;

typedef struct {
    unsigned status; /* atomic; BUSY also while it owns a lock */
    pid_t process_id;
    pthread_t thread;
    weft_sem request, response;
    weft_proxy_call call; /* with no `run`, a request to exit */
    bool has_result;
    long result;
    long lock_count;
} proxy_thread;

static weft_key proxy_key;

/* Returns false if the thread has been idle for too long, and has changed `status`. */
static bool wait_for_request(proxy_thread *proxy)
{
    int error;
    do {
        weft_scope scope;
        weft_scope_open_for(&scope, IDLE_TIMEOUT);
        error = weft_sem_wait(&proxy->request);
        weft_detail_close_childless_scope(&scope);
    } while (error && !weft_cas(&proxy->status, &(unsigned){PROXY_IDLE}, PROXY_EXITED, RELEASE));
    return !error;
}

static void *serve_requests(void *arg)
{
    proxy_thread *proxy = arg;
    weft_detail_init_service_thread("weft-proxy");
    while (wait_for_request(proxy)) {
        if (!proxy->call.run)
            return nullptr;
        if (proxy->has_result) { /* which the fiber has not taken */
            if (proxy->call.undo)
                proxy->call.undo(&proxy->call, proxy->result);
            free(proxy);
            break;
        }
        proxy->result = proxy->call.run(&proxy->call);
        proxy->has_result = true;
        weft_sem_post(&proxy->response);
    }
    pthread_detach(pthread_self());
    return nullptr;
}

/* The teardown handler of a call. Its request follows that of the call. */
static void abandon_proxy(void *proxy)
{
    weft_sem_post(&((proxy_thread *)proxy)->request);
}

static bool start_thread(proxy_thread *proxy)
{
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &saved_mask);
    int error = pthread_create(&proxy->thread, nullptr, serve_requests, proxy);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
    return !error;
}

/* Returns false if there is no thread. */
static bool reserve_thread(proxy_thread *proxy)
{
    return weft_exchange(&proxy->status, PROXY_BUSY, ACQUIRE) != PROXY_EXITED;
}

/* The join is brief, and lets the fiber's joiner see EOWNERDEAD at once. */
static void destroy_proxy(void *arg)
{
    proxy_thread *proxy = arg;
    if (proxy->process_id == getpid() && reserve_thread(proxy)) {
        proxy->call.run = nullptr;
        weft_sem_post(&proxy->request);
        REAL(pthread_join)(proxy->thread, nullptr);
    }
    free(proxy);
}

__attribute__((constructor(101))) static void create_proxy_key(void)
{
    weft_key_new(&proxy_key, destroy_proxy);
}

/* Null if memory is exhausted. */
static proxy_thread *get_proxy(void)
{
    proxy_thread *proxy = weft_local_get(proxy_key);
    if (proxy || !(proxy = calloc(1, sizeof *proxy)))
        return proxy;
    proxy->process_id = getpid();
    if (weft_local_set(proxy_key, proxy) == 0)
        return proxy;
    free(proxy);
    return nullptr;
}

long weft_run_on_proxy_thread(weft_proxy_call *call)
{
    int saved_errno = errno;
    weft_scope shielded_scope;
    weft_scope_open_shielded(&shielded_scope, WEFT_NEVER);
    proxy_thread *proxy;
    while (!(proxy = get_proxy()))
        weft_sleep(START_RETRY_INTERVAL);
    for (bool has_thread = reserve_thread(proxy); !has_thread && !start_thread(proxy);)
        weft_sleep(START_RETRY_INTERVAL);
    proxy->call = *call;
    proxy->has_result = false;
    weft_detail_teardown_handler teardown;
    weft_detail_push_teardown_handler(&teardown, abandon_proxy, proxy);
    weft_sem_post(&proxy->request);
    weft_sem_wait(&proxy->response);
    weft_detail_pop_teardown_handler(&teardown);
    if (proxy->result == 0 || proxy->result == EOWNERDEAD)
        proxy->lock_count += call->lock_count_change;
    if (proxy->lock_count <= 0)
        weft_store(&proxy->status, PROXY_IDLE, RELAXED);
    weft_detail_close_childless_scope(&shielded_scope);
    *call = proxy->call;
    errno = saved_errno;
    return proxy->result;
}
