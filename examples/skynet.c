/* A 10-ary tree of fibers. Each of its million leaves returns its index, and each inner node sums
 * its children's results. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <weft/weft.h>

enum { FAN_OUT = 10, LEAF_COUNT = 1000000 };

typedef struct {
    long first_index, leaf_count;
    long long sum;
} tree;

static void *sum_tree(void *arg)
{
    tree *self = arg;
    if (self->leaf_count == 1) {
        self->sum = self->first_index;
        return nullptr;
    }
    tree subtrees[FAN_OUT];
    weft_fiber *fibers[FAN_OUT] = {0};
    for (long i = 0; i < FAN_OUT; i++) {
        subtrees[i] = (tree){self->first_index + i * (self->leaf_count / FAN_OUT),
                             self->leaf_count / FAN_OUT, 0};
        if (weft_spawn(&fibers[i], sum_tree, &subtrees[i]) != 0)
            sum_tree(&subtrees[i]); /* out of memory: sum the subtree in this fiber */
    }
    for (long i = 0; i < FAN_OUT; i++) {
        if (fibers[i])
            weft_join(fibers[i], nullptr);
        self->sum += subtrees[i].sum;
    }
    return nullptr;
}

int main(void)
{
    tree root = {0, LEAF_COUNT, 0};
    int64_t start = weft_now();
    int error = weft_run(nullptr, sum_tree, &root, nullptr);
    double elapsed_ms = (double)(weft_now() - start) / WEFT_MS;
    if (error) {
        fprintf(stderr, "skynet: %s\n", strerror(-error));
        return 1;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%d leaves add up to %lld, in %.1f ms and %.1f MiB at the peak\n", LEAF_COUNT, root.sum,
           elapsed_ms, (double)usage.ru_maxrss / 1024);
    return root.sum != (long long)LEAF_COUNT * (LEAF_COUNT - 1) / 2;
}
