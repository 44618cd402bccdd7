#include "cpu.h"

const cpu *require_cpu(const char *triple)
{
    static const cpu *const cpus[] = {&x86_64_cpu, &aarch64_cpu, &riscv64_cpu};
    for (size_t i = 0; i < sizeof cpus / sizeof cpus[0]; i++) {
        if (matches_any(triple, cpus[i]->triples) && matches_any(triple, "*-linux *-linux-gnu"))
            return cpus[i];
    }
    die("the target is %s, but growable stacks need Linux with glibc on x86-64, aarch64 or riscv64",
        triple);
}
