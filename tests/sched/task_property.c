/* Seeded trees of tasks that block, throw, open scopes and join in any order. Each node's actions
 * follow from its seed, so a serial model gives the expected outcome. */
#include "harness.h"

enum { MAX_CHILD_COUNT = 4, TREE_DEPTH = 5, NO_FAILURE = -1 };

typedef enum : unsigned { JOIN_PLAINLY, JOIN_IN_TRY, JOIN_IN_SCOPE, JOIN_STYLE_COUNT } join_style;

typedef struct {
    uint32_t seed;
    int depth;
    bool can_throw;
    long run_count; /* atomic */
    long *active_count;
} node;

typedef struct {
    int child_count, throw_index; /* it throws in place of that join */
    bool opens_scope;
    int order[MAX_CHILD_COUNT];
    join_style styles[MAX_CHILD_COUNT];
    node children[MAX_CHILD_COUNT];
} node_plan;

static node_plan make_plan(const node *parent, uint32_t *state)
{
    node_plan plan = {.child_count =
                          parent->depth ? (int)(next_random(state) % MAX_CHILD_COUNT + 1) : 0};
    bool throws = next_random(state) % 16 == 0 && parent->can_throw;
    plan.throw_index =
        throws ? (int)(next_random(state) % (unsigned)(plan.child_count + 1)) : NO_FAILURE;
    plan.opens_scope = next_random(state) % 8 == 0;
    for (int i = 0; i < plan.child_count; i++) {
        int other = (int)(next_random(state) % (unsigned)(i + 1));
        plan.order[i] = plan.order[other];
        plan.order[other] = i;
        plan.styles[i] = next_random(state) % JOIN_STYLE_COUNT;
        plan.children[i] = (node){next_random(state) * 0x9e3779b9 | 1, parent->depth - 1,
                                  parent->can_throw, 0, parent->active_count};
    }
    return plan;
}

/* The result of a node, or its error. */
static long model_node(const node *self)
{
    uint32_t state = self->seed;
    node_plan plan = make_plan(self, &state);
    long sum = self->seed % 1000;
    for (int i = 0; i != plan.throw_index; i++) {
        if (i == plan.child_count)
            return sum;
        long result = model_node(&plan.children[plan.order[i]]);
        if (result < 0 && plan.styles[i] != JOIN_IN_TRY)
            return result;
        sum += labs(result);
    }
    return -1 - (long)(self->seed % 100);
}

/* Cancellation may cut a sleep short, which does not change the outcome. */
static void delay_at_random(uint32_t *state)
{
    switch (next_random(state) % 24) {
    case 0:
        weft_yield();
        break;
    case 1:
        weft_sleep(10 * WEFT_US);
        break;
    case 2:
    case 3:
        for (int64_t end = weft_after(10 * WEFT_US); weft_now() < end;)
            continue;
        break;
    default:
        break;
    }
}

static void *join_task(void *task)
{
    return weft_task_join(task);
}

static long join_in_style(weft_task *task, join_style style)
{
    void *result = nullptr;
    if (style == JOIN_IN_TRY) {
        int error = weft_try(join_task, task, &result);
        return error ? -error : (long)result;
    }
    weft_scope scope;
    if (style == JOIN_IN_SCOPE)
        weft_scope_open_for(&scope, 20 * WEFT_US);
    result = weft_task_join(task);
    if (style == JOIN_IN_SCOPE)
        weft_scope_close(&scope);
    return (long)result;
}

static void decrement_count(void *count)
{
    ADD(*(long *)count, -1);
}

/* Each node's children count themselves in its frame, so none may outlive that. */
typedef struct {
    long child_count; /* atomic */
    long *parent_count;
} node_counts;

static void check_and_leave(void *arg)
{
    const node_counts *counts = arg;
    CHECK_EQ(LOAD(counts->child_count), 0);
    decrement_count(counts->parent_count);
}

static void *run_node(void *arg)
{
    node *self = arg;
    CHECK_EQ(ADD(self->run_count, 1), 1);
    ADD(*self->active_count, 1);
    node_counts counts = {.parent_count = self->active_count};
    weft_cleanup cleanup;
    weft_cleanup_push(&cleanup, check_and_leave, &counts);
    uint32_t state = self->seed;
    node_plan plan = make_plan(self, &state);
    weft_scope scope;
    if (plan.opens_scope)
        weft_scope_open(&scope, WEFT_NEVER);
    weft_task tasks[MAX_CHILD_COUNT];
    for (int i = 0; i < plan.child_count; i++) {
        plan.children[i].active_count = &counts.child_count;
        weft_task_spawn(&tasks[i], run_node, &plan.children[i]);
        delay_at_random(&state);
    }
    if (plan.opens_scope && next_random(&state) % 2)
        weft_scope_cancel(&scope);
    long sum = self->seed % 1000;
    for (int i = 0; i <= plan.child_count; i++) {
        delay_at_random(&state);
        if (i == plan.throw_index)
            weft_throw(-1 - (int)(self->seed % 100));
        if (i < plan.child_count)
            sum += join_in_style(&tasks[plan.order[i]], plan.styles[i]);
    }
    if (plan.opens_scope)
        weft_scope_close(&scope);
    weft_cleanup_pop(&cleanup, true);
    return as_pointer(sum);
}

static void check_trees(bool can_throw)
{
    for (uint32_t seed = 1; seed <= (is_instrumented() ? 12 : 120); seed++) {
        long active_count = 0;
        node root = {seed * 0x9e3779b9, TREE_DEPTH, can_throw, 0, &active_count};
        void *result = nullptr;
        int error = weft_try(run_node, &root, &result);
        if ((error ? error : (long)result) != model_node(&root) || LOAD(active_count))
            fail(__FILE__, __LINE__, "seed %u gave %ld and error %d, expected %ld", seed,
                 (long)result, error, model_node(&root));
    }
}

PARALLEL_TEST(trees_that_block_and_cancel_match_the_model)
{
    check_trees(false);
}

PARALLEL_TEST(trees_that_throw_match_the_model)
{
    check_trees(true);
}

TEST(trees_match_the_model_on_a_non_worker_thread)
{
    check_trees(true);
}
