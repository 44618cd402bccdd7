/* REQUIRE aborts a benchmark whose result is wrong, in every build type. */
#ifndef REQUIRE_H
#define REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail_benchmark(#condition, __FILE__, __LINE__))

__attribute__((cold, noinline, noreturn, unused)) static void
fail_benchmark(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: wrong result: %s\n", file, line, condition);
    abort();
}

#endif
