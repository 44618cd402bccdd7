/* Three deliberate bugs for docs/debugging.md: `bugs hang`, `bugs overflow` and `bugs order`. */
#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

typedef struct {
    weft_mutex lock;
    long balance;
} account;

static account savings = {.balance = 100}, checking = {.balance = 100};

/* Two transfers in opposite directions acquire the two locks in opposite orders. */
static void *transfer(void *source)
{
    account *from = source;
    account *to = from == &savings ? &checking : &savings;
    volatile long amount = from == &savings ? 30 : 45;
    weft_mutex_lock(&from->lock);
    weft_sleep(50 * WEFT_MS);
    weft_mutex_lock(&to->lock);
    from->balance -= amount;
    to->balance += amount;
    weft_mutex_unlock(&to->lock);
    weft_mutex_unlock(&from->lock);
    return nullptr;
}

static void *hang(void *)
{
    weft_spawn_with(nullptr, &(weft_attr){.name = "rent"}, transfer, &savings);
    weft_spawn_with(nullptr, &(weft_attr){.name = "refund"}, transfer, &checking);
    return nullptr;
}

/* The recursion depth is bounded only by the length of `text`. */
static long count_nesting(const char *text)
{
    volatile long depth = *text == '(' ? count_nesting(text + 1) + 1 : 0;
    return depth;
}

static void *overflow_stack(void *)
{
    static char input[1000000];
    memset(input, '(', sizeof input - 1);
    printf("nested %ld deep\n", count_nesting(input));
    return nullptr;
}

/* The lock is released between the check and the withdrawal. */
static void *withdraw(void *)
{
    weft_mutex_lock(&savings.lock);
    bool has_funds = savings.balance >= 60;
    weft_mutex_unlock(&savings.lock);
    if (has_funds) {
        weft_mutex_lock(&savings.lock);
        savings.balance -= 60;
        weft_mutex_unlock(&savings.lock);
    }
    return nullptr;
}

static void *race_withdrawals(void *)
{
    for (int i = 0; i < 2; i++)
        weft_spawn(nullptr, withdraw, nullptr);
    return nullptr;
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    weft_fn bug = !strcmp(name, "hang")       ? hang
                  : !strcmp(name, "overflow") ? overflow_stack
                  : !strcmp(name, "order")    ? race_withdrawals
                                              : nullptr;
    if (!bug) {
        fprintf(stderr, "usage: %s hang|overflow|order\n", argv[0]);
        return 2;
    }
    int status = weft_run(&(weft_config){.workers = 1}, bug, nullptr, nullptr);
    if (savings.balance < 0)
        printf("overdrawn: %ld\n", savings.balance);
    return status != 0 || savings.balance < 0;
}
