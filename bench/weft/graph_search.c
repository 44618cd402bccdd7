/* A level-by-level breadth-first search of a random directed graph, from vertex 0. */
#include "bench.h"

#include <stdatomic.h>

enum { OUT_DEGREE = 8 };

typedef struct {
    const long *edges;  /* the OUT_DEGREE targets of each vertex */
    atomic_int *levels; /* 1 for vertex 0, and 0 for a vertex that has not been reached */
    int next_level;
    long *frontier, *next_frontier;
    atomic_size_t next_frontier_size;
} search_state;

static void expand_frontier(size_t from, size_t to, void *arg)
{
    search_state *search = arg;
    for (size_t i = from; i < to; i++) {
        for (long edge = 0; edge < OUT_DEGREE; edge++) {
            long target = search->edges[search->frontier[i] * OUT_DEGREE + edge];
            if (atomic_load(&search->levels[target]) == 0 &&
                atomic_compare_exchange_strong(&search->levels[target], &(int){0},
                                               search->next_level))
                search->next_frontier[atomic_fetch_add(&search->next_frontier_size, 1)] = target;
        }
    }
}

/* Returns each vertex's level, in an array that the caller frees. */
static atomic_int *search_graph(const long *edges, long vertex_count)
{
    search_state search = {
        .edges = edges,
        .levels = calloc((size_t)vertex_count, sizeof(atomic_int)),
        .frontier = calloc((size_t)vertex_count, sizeof(long)),
        .next_frontier = calloc((size_t)vertex_count, sizeof(long)),
        .next_level = 2,
    };
    REQUIRE(search.levels && search.frontier && search.next_frontier);
    search.levels[0] = 1;
    for (size_t frontier_size = 1; frontier_size > 0; search.next_level++) {
        REQUIRE(weft_parallel_for(0, frontier_size, 0, expand_frontier, &search) == 0);
        long *expanded_frontier = search.frontier;
        search.frontier = search.next_frontier;
        search.next_frontier = expanded_frontier;
        frontier_size = atomic_exchange(&search.next_frontier_size, 0);
    }
    free(search.frontier);
    free(search.next_frontier);
    return search.levels;
}

/* Compares `levels` with the result of a serial search. */
static void check_levels(const long *edges, const atomic_int *levels, long vertex_count)
{
    int *expected = calloc((size_t)vertex_count, sizeof *expected);
    long *queue = calloc((size_t)vertex_count, sizeof *queue);
    REQUIRE(expected && queue);
    expected[0] = 1;
    for (long head = 0, tail = 1; head < tail; head++) {
        for (long edge = 0; edge < OUT_DEGREE; edge++) {
            long target = edges[queue[head] * OUT_DEGREE + edge];
            if (expected[target] == 0) {
                expected[target] = expected[queue[head]] + 1;
                queue[tail++] = target;
            }
        }
    }
    for (long vertex = 0; vertex < vertex_count; vertex++)
        REQUIRE(levels[vertex] == expected[vertex]);
    free(expected);
    free(queue);
}

static double bench_graph_search(long vertex_count)
{
    REQUIRE(vertex_count > 0);
    long *edges = new_random_items(vertex_count * OUT_DEGREE);
    for (long i = 0; i < vertex_count * OUT_DEGREE; i++)
        edges[i] = (edges[i] >> 31) % vertex_count; /* the low bits have short periods */
    int64_t start = weft_now();
    atomic_int *levels = search_graph(edges, vertex_count);
    double ns_per_op = get_ns_per_op(start, vertex_count);
    check_levels(edges, levels, vertex_count);
    free(levels);
    free(edges);
    return ns_per_op;
}

const workload graph_search_workloads[] = {{"graph_search", bench_graph_search},
                                           {nullptr, nullptr}};
