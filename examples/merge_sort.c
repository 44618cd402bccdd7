/* A parallel merge sort. One half of each range is a task, which is a plain call unless an idle
 * worker steals it. */
#include "example.h"

#include <stdlib.h>

enum { VALUE_COUNT = 200000, MAX_INSERTION_SORT_COUNT = 16 };

/* `scratch` has as many elements as `values`. */
typedef struct {
    unsigned *values, *scratch;
    size_t count;
} range;

static void sort_by_insertion(unsigned *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        unsigned value = values[i];
        size_t index = i;
        for (; index > 0 && values[index - 1] > value; index--)
            values[index] = values[index - 1];
        values[index] = value;
    }
}

/* Merges the sorted values before `middle` with the sorted values from `middle` on. */
static void merge_halves(const range *whole, size_t middle)
{
    unsigned *values = whole->values;
    const unsigned *lower = memcpy(whole->scratch, values, middle * sizeof *values);
    for (size_t out = 0, left = 0, right = middle; left < middle; out++) {
        bool is_right_smaller = right < whole->count && values[right] < lower[left];
        values[out] = is_right_smaller ? values[right++] : lower[left++];
    }
}

static void *sort_range(void *arg)
{
    const range *whole = arg;
    if (whole->count <= MAX_INSERTION_SORT_COUNT) {
        sort_by_insertion(whole->values, whole->count);
        return nullptr;
    }
    size_t middle = whole->count / 2;
    range lower = {whole->values, whole->scratch, middle};
    range upper = {whole->values + middle, whole->scratch + middle, whole->count - middle};
    weft_task task;
    weft_task_spawn(&task, sort_range, &upper);
    sort_range(&lower);
    weft_task_join(&task);
    merge_halves(whole, middle);
    return nullptr;
}

int main(void)
{
    /* The multiplier is coprime to VALUE_COUNT, so this is a permutation of the indexes. */
    static unsigned values[VALUE_COUNT], scratch[VALUE_COUNT];
    for (unsigned i = 0; i < VALUE_COUNT; i++)
        values[i] = (unsigned)(i * 2654435761ULL % VALUE_COUNT);

    int status = weft_run(nullptr, sort_range, &(range){values, scratch, VALUE_COUNT}, nullptr);
    if (status < 0)
        return report_status(status);
    for (unsigned i = 0; i < VALUE_COUNT; i++) {
        if (values[i] != i) {
            fprintf(stderr, "values[%u] is %u after the sort, expected %u\n", i, values[i], i);
            return EXIT_FAILURE;
        }
    }
    printf("sorted %d values\n", VALUE_COUNT);
    return EXIT_SUCCESS;
}
