#include "context/cleanup_chain.h"

void weft_run_teardown_handler(void *argument)
{
    const weft_teardown_handler *teardown = argument;
    teardown->release(teardown->arg);
}

void weft_run_teardown_handlers(const weft_execution_context *execution)
{
    for (const weft_cleanup_handler *handler = execution->handlers; handler;
         handler = handler->outer) {
        if (weft_is_teardown_handler(handler))
            weft_run_teardown_handler(handler->arg);
    }
}
