/* A shared library that the program loads may call any hook, so a static link must take all of
 * them. This array, in link_anchor.c, references every *_hooks.c file. hook.c, which each of those
 * uses, references the array; so does the `-u weft_hooks` of the CMake target and the pkg-config
 * file, for a program that calls no hook itself. */
#ifndef WEFT_HOOKS_LINK_ANCHOR_INTERFACE_H
#define WEFT_HOOKS_LINK_ANCHOR_INTERFACE_H

#include "base/base.h"

WEFT_API extern const char *const weft_hooks[];

#endif
