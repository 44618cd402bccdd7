/* CPU features that the inline switch tests at run time. */
#include "arch/runtime_interface.h"

#ifdef __aarch64__
#include <sys/auxv.h>

/* HWCAP2_SME, which headers before Linux 5.19 lack. */
static constexpr unsigned long SME_CAPABILITY = 1UL << 23;

bool weft_detail_has_sme;

/* 101 is the earliest priority that is not reserved, since a program's constructors may switch. */
__attribute__((constructor(101))) static void detect_sme(void)
{
    weft_detail_has_sme = getauxval(AT_HWCAP2) & SME_CAPABILITY;
}
#endif
