#include "hooks/caller_kind.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

/* The code of each kind of caller. Written before any fiber runs. */
static struct {
    uintptr_t start, size;
} segments[WEFT_CALLER_KIND_COUNT];

static int record_segments(struct dl_phdr_info *object, size_t, void *malloc_address)
{
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        weft_caller_kind kind = WEFT_CALLER_IS_OTHER;
        if ((uintptr_t)malloc_address - start < header->p_memsz)
            kind = *object->dlpi_name ? WEFT_CALLER_IS_ALLOCATOR : WEFT_CALLER_MAY_BE_ALLOCATOR;
        else if (strstr(object->dlpi_name, "/libstdc++.so"))
            kind = WEFT_CALLER_IS_CXX_LIBRARY;
        segments[kind].start = start;
        segments[kind].size = header->p_memsz;
    }
    return 0;
}

/* A position-dependent executable that takes malloc's address has an undefined symbol for it, whose
 * value is a stub. */
__attribute__((constructor(101))) static void find_segments(void)
{
    void *function = dlsym(RTLD_DEFAULT, "malloc");
    ElfW(Sym) *symbol = nullptr;
    if (!dladdr1(function, &(Dl_info){}, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx == SHN_UNDEF)
        function = dlsym(RTLD_NEXT, "malloc");
    dl_iterate_phdr(record_segments, function);
}

weft_caller_kind weft_classify_caller(const void *return_address)
{
    weft_caller_kind kind = WEFT_CALLER_KIND_COUNT - 1;
    while (kind && (uintptr_t)return_address - segments[kind].start >= segments[kind].size)
        kind--;
    return kind;
}
