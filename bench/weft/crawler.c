/* A crawler: a pool of fetchers follows the links in the pages of a server in the same process. */
#include "bench.h"

#include <string.h>

enum { FETCHER_COUNT = 32, LINKS_PER_PAGE = 8, MAX_LINE_SIZE = 128 };

#define PATH_PREFIX "/page/"

typedef struct {
    long page_count;
    weft_io *listener;
    char address[WEFT_ADDRESS_MAX];
} web_server;

static web_server server;

typedef struct {
    weft_chan *frontier;
    weft_waitgroup pending_pages;
    weft_mutex visited_lock;
    bool *visited;
} crawl_state;

static crawl_state crawl;

/* The links form a tree that is rooted at page 0 and wraps around, so every page is reachable. */
static long get_link_target(long page, long link_index)
{
    return (page * LINKS_PER_PAGE + link_index + 1) % server.page_count;
}

/* Returns the number of the page whose path is in `line`, or -1 if it has no path. */
static long parse_page_number(const char *line)
{
    const char *path = strstr(line, PATH_PREFIX);
    return path ? strtol(path + strlen(PATH_PREFIX), nullptr, 10) : -1;
}

/* A request is one line. A reply ends with an empty line. */
static void *serve_pages(void *io)
{
    char input[4096];
    weft_reader reader;
    weft_reader_init(&reader, io, input, sizeof input);
    for (char request[MAX_LINE_SIZE]; weft_read_line(&reader, request, sizeof request) > 0;) {
        long page = parse_page_number(request);
        char reply[(LINKS_PER_PAGE + 1) * MAX_LINE_SIZE];
        int size = snprintf(reply, MAX_LINE_SIZE, "<h1>Page %ld</h1>\n", page);
        for (long i = 0; i < LINKS_PER_PAGE; i++)
            size += snprintf(reply + size, MAX_LINE_SIZE,
                             "<a href=\"" PATH_PREFIX "%ld\">link</a>\n", get_link_target(page, i));
        reply[size++] = '\n';
        REQUIRE(weft_write(io, reply, (size_t)size) == size);
    }
    REQUIRE(weft_close(io) == 0);
    return nullptr;
}

static void *accept_fetchers(void *scope)
{
    for (long i = 0; i < FETCHER_COUNT; i++) {
        weft_io *io;
        REQUIRE(weft_accept(server.listener, &io) == 0);
        REQUIRE(weft_scope_spawn(scope, serve_pages, io) == 0);
    }
    return nullptr;
}

static void enqueue_if_unvisited(long page)
{
    weft_mutex_lock(&crawl.visited_lock);
    bool was_visited = crawl.visited[page];
    crawl.visited[page] = true;
    weft_mutex_unlock(&crawl.visited_lock);
    if (!was_visited) {
        weft_waitgroup_add(&crawl.pending_pages, 1);
        REQUIRE(weft_chan_send(crawl.frontier, &page) == 0);
    }
}

/* Fetches pages over one connection, and returns the sum of their links' targets. */
static void *fetch_pages(void *)
{
    weft_io *io;
    REQUIRE(weft_dial(&io, "tcp", server.address) == 0);
    char input[4096];
    weft_reader reader;
    weft_reader_init(&reader, io, input, sizeof input);
    long target_sum = 0;
    for (long page; weft_chan_recv(crawl.frontier, &page) == 0;) {
        char line[MAX_LINE_SIZE];
        int size = snprintf(line, sizeof line, "GET " PATH_PREFIX "%ld\n", page);
        REQUIRE(weft_write(io, line, (size_t)size) == size);
        do {
            REQUIRE(weft_read_line(&reader, line, sizeof line) > 0);
            long target = parse_page_number(line);
            if (target >= 0) {
                target_sum += target;
                enqueue_if_unvisited(target);
            }
        } while (line[0] != '\n');
        weft_waitgroup_done(&crawl.pending_pages);
    }
    REQUIRE(weft_close(io) == 0);
    return to_pointer(target_sum);
}

static double bench_crawler(long page_count)
{
    server.page_count = page_count;
    server.listener = listen_on_loopback(server.address);
    weft_scope server_scope;
    weft_scope_open(&server_scope, WEFT_NEVER);
    REQUIRE(weft_scope_spawn(&server_scope, accept_fetchers, &server_scope) == 0);

    int64_t start = weft_now();
    crawl.frontier = new_chan((size_t)page_count);
    REQUIRE((crawl.visited = calloc((size_t)page_count, sizeof(bool))));
    enqueue_if_unvisited(0);
    weft_fiber **fetchers = spawn_many(FETCHER_COUNT, fetch_pages);
    REQUIRE(weft_waitgroup_wait(&crawl.pending_pages) == 0);
    weft_chan_close(crawl.frontier);
    long target_sum = join_many(fetchers, FETCHER_COUNT);
    double ns_per_op = get_ns_per_op(start, page_count);

    /* Each page is the target of LINKS_PER_PAGE links. */
    REQUIRE(target_sum == LINKS_PER_PAGE * page_count * (page_count - 1) / 2);
    REQUIRE(weft_scope_close(&server_scope) == 0 && weft_close(server.listener) == 0);
    weft_chan_free(crawl.frontier);
    free(crawl.visited);
    return ns_per_op;
}

const workload crawler_workloads[] = {{"crawler", bench_crawler}, {nullptr, nullptr}};
