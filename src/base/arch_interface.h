/* The one call that base/ makes and arch/ implements: weft_arch_relax, which is inline. */
#ifndef WEFT_BASE_ARCH_INTERFACE_H
#define WEFT_BASE_ARCH_INTERFACE_H

#include "arch/arch.h"

#endif
