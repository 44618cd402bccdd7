/* Each scenario prints its events in order. Every target must produce the same output. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "board.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fail_test(#condition, __LINE__))
WEFT_NORETURN void fail_test(const char *condition, int line);

/* Scenarios print names, since errno values differ among C libraries. */
const char *get_status_name(int status);

/* Installs an arena on firmware, and returns the configuration for one worker. */
const weft_config *prepare_config(void);

void run_scenario(const char *title, weft_fn fn);
weft_fiber *spawn_fiber(weft_fn fn, const void *arg);
weft_chan *new_chan(size_t capacity); /* of ints */

enum { STACK_SIZE = 32 << 10 };

/* Recurses with live values and an alloca in each frame, calls `switch_fn` at the bottom and at
 * every seventh level while returning, and returns a checksum of the values. */
uint32_t checksum_deep_frames(unsigned depth, uint32_t seed, void (*switch_fn)(void));

/* Keeps more integers and floats live across a yield than any CPU has registers. */
uint32_t checksum_registers_across_yield(uint32_t seed);

void run_coroutine_scenarios(void);
void run_order_scenarios(void);
void run_channel_scenarios(void);
void run_scope_scenarios(void);
void run_error_scenarios(void);
void run_task_scenarios(void);
void run_register_scenarios(void);

#endif
