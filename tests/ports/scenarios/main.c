#include "scenario.h"

int main(void)
{
    prepare_config();
    run_coroutine_scenarios();
    run_register_scenarios();
    run_order_scenarios();
    run_channel_scenarios();
    run_scope_scenarios();
    run_error_scenarios();
    run_task_scenarios();
    board_printf("done\n");
    return 0;
}
