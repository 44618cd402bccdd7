# shellcheck disable=SC2034 # the scripts that source this use them
# Values for WEFT_TEST_SUITES, for the configurations that run only part of the suite.
core_suites=context,coroutine,cleanup_chain,stack,fiber,chan
switch_suites=$core_suites,registers,throw,exceptions,overflow,workers
growable_suites=calls,footprint,jumps,signals,unwinding
port_suites=$switch_suites,$growable_suites,thread_binding,biased_lock,scope,sleep,metrics,locks,stream,files
