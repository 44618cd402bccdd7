/* Three stages connected by channels. Each closes its output when its input ends, and a failure in
 * any of them cancels the rest. */
#include "example.h"

enum { LAST_NUMBER = 1000 };

WEFT_TYPED_CHAN(number_chan, long);

typedef struct {
    number_chan numbers, squares;
    long sum;
} pipeline;

static void *generate_numbers(void *arg)
{
    pipeline *state = arg;
    for (long number = 1; number <= LAST_NUMBER; number++)
        throw_on_error(WEFT_CHAN_SEND(state->numbers, &number));
    weft_chan_close(state->numbers.chan);
    return nullptr;
}

/* Returns false once `input` is closed and empty. */
static bool receive_number(number_chan input, long *number)
{
    int status = WEFT_CHAN_RECV(input, number);
    if (status != -EPIPE)
        throw_on_error(status);
    return status == 0;
}

static void *square_numbers(void *arg)
{
    pipeline *state = arg;
    for (long number; receive_number(state->numbers, &number);) {
        number *= number;
        throw_on_error(WEFT_CHAN_SEND(state->squares, &number));
    }
    weft_chan_close(state->squares.chan);
    return nullptr;
}

static void *sum_squares(void *arg)
{
    pipeline *state = arg;
    for (long number; receive_number(state->squares, &number);)
        state->sum += number;
    return nullptr;
}

static void *run_stages(void *arg)
{
    pipeline *state = arg;
    throw_on_error(WEFT_CHAN_NEW(&state->numbers, 64));
    throw_on_error(WEFT_CHAN_NEW(&state->squares, 64));
    weft_scope stages;
    weft_scope_open_for(&stages, 60 * WEFT_SEC);
    throw_on_error(weft_scope_spawn(&stages, generate_numbers, state));
    throw_on_error(weft_scope_spawn(&stages, square_numbers, state));
    throw_on_error(weft_scope_spawn(&stages, sum_squares, state));
    throw_on_error(weft_scope_close(&stages));
    printf("the squares of 1 to %d add up to %ld\n", LAST_NUMBER, state->sum);
    return nullptr;
}

int main(void)
{
    pipeline state = {0};
    int status = weft_run(nullptr, run_stages, &state, nullptr);
    weft_chan_free(state.numbers.chan);
    weft_chan_free(state.squares.chan);
    return report_status(status);
}
