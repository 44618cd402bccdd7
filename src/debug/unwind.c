#include "debug/unwind.h"

#include "debug/libdw.h"
#include "debug/registry.h"
#include "debug/safe_read.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#ifdef WEFT_HAS_LIBDW

weft_libdw_state weft_libdw;

/* libdw sees a process with one thread, whose registers and memory come from `request`. */
constexpr pid_t VIRTUAL_THREAD_ID = 1;

static struct {
    const weft_machine_state *start;
    weft_read_log *log;
    weft_read_cache read_cache;
} request;

static pid_t get_next_thread(Dwfl *, void *, void **iterator)
{
    if (*iterator)
        return 0;
    *iterator = &request;
    return VIRTUAL_THREAD_ID;
}

static bool read_stack_copy(const weft_machine_state *state, uintptr_t address, uintptr_t *out)
{
    uintptr_t offset = address - state->stack_copy.address;
    if (state->stack_copy.size < sizeof *out || offset > state->stack_copy.size - sizeof *out)
        return false;
    memcpy(out, state->stack_copy.bytes + offset, sizeof *out);
    return true;
}

static void log_read(weft_read_log *log, uintptr_t address, uintptr_t value)
{
    if (log->count < WEFT_READ_LOG_CAPACITY) {
        log->reads[log->count].address = address;
        log->reads[log->count].value = value;
    }
    log->count++;
}

static bool read_memory(Dwfl *, Dwarf_Addr address, Dwarf_Word *out, void *)
{
    uintptr_t value;
    if (!read_stack_copy(request.start, address, &value) &&
        !weft_safe_read_word(&request.read_cache, address, &value))
        return false;
    if (request.log)
        log_read(request.log, address, value);
    *out = value;
    return true;
}

static bool set_initial_registers(Dwfl_Thread *thread, void *)
{
    const weft_machine_state *start = request.start;
    for (int i = 0; i < WEFT_DWARF_REGISTERS; i++) {
        Dwarf_Word value = start->registers[i];
        if (start->valid_mask >> i & 1)
            weft_libdw.dwfl_thread_state_registers(thread, i, 1, &value);
    }
    weft_libdw.dwfl_thread_state_register_pc(thread, start->pc);
    return true;
}

/* Every context's root frame has weft_arch_trap as its return address. */
static bool is_root_return_address(uintptr_t address)
{
    return address == (uintptr_t)weft_arch_trap;
}

static int visit_frame(Dwfl_Frame *frame, void *arg)
{
    weft_backtrace *backtrace = arg;
    Dwarf_Addr pc;
    bool is_activation; /* otherwise `pc` is a return address */
    if (!weft_libdw.dwfl_frame_pc(frame, &pc, &is_activation) ||
        !weft_libdw.dwfl_addrmodule(weft_libdw.session, pc))
        return -1;
    weft_append_frame(backtrace, is_activation ? pc : pc - 1);
    return weft_is_backtrace_full(backtrace) || is_root_return_address(pc) ? DWARF_CB_ABORT
                                                                           : DWARF_CB_OK;
}

static bool load_libdw(void)
{
    void *library = dlopen("libdw.so.1", RTLD_NOW);
    bool is_loaded = library;
#define LOAD(name) is_loaded = is_loaded && (*(void **)&weft_libdw.name = dlsym(library, #name));
    WEFT_LIBDW_FUNCTIONS(LOAD)
#undef LOAD
    return is_loaded;
}

bool weft_open_unwinder(void)
{
    static const Dwfl_Thread_Callbacks thread_callbacks = {
        .next_thread = get_next_thread,
        .memory_read = read_memory,
        .set_initial_registers = set_initial_registers,
    };
    static Dwfl_Callbacks callbacks;
    weft_assert_locked(&weft_registry_lock);
    if (!callbacks.find_elf && !load_libdw())
        return false;
    callbacks.find_elf = weft_libdw.dwfl_linux_proc_find_elf;
    callbacks.find_debuginfo = weft_libdw.dwfl_build_id_find_debuginfo;
    Dwfl *session = weft_libdw.dwfl_begin(&callbacks);
    if (!session || weft_libdw.dwfl_linux_proc_report(session, getpid()) != 0 ||
        weft_libdw.dwfl_report_end(session, nullptr, nullptr) != 0 ||
        !weft_libdw.dwfl_attach_state(session, nullptr, getpid(), &thread_callbacks, nullptr)) {
        weft_libdw.dwfl_end(session);
        return false;
    }
    weft_libdw.session = session;
    return true;
}

void weft_close_unwinder(void)
{
    weft_assert_locked(&weft_registry_lock);
    if (weft_libdw.session)
        weft_libdw.dwfl_end(weft_libdw.session);
    weft_libdw.session = nullptr;
}

bool weft_unwind(const weft_machine_state *start, weft_backtrace *backtrace, weft_read_log *log)
{
    weft_assert_locked(&weft_registry_lock);
    unsigned initial_depth = backtrace->depth;
    if (weft_libdw.session) {
        request.start = start;
        request.log = log;
        request.read_cache.size = 0;
        weft_libdw.dwfl_getthread_frames(weft_libdw.session, VIRTUAL_THREAD_ID, visit_frame,
                                         backtrace);
        request.start = nullptr;
        request.log = nullptr;
    }
    if (backtrace->depth == initial_depth)
        weft_append_frame(backtrace, start->pc);
    return weft_is_backtrace_full(backtrace) ||
           is_root_return_address(backtrace->pcs[backtrace->depth - 1] + 1);
}

#else

bool weft_open_unwinder(void)
{
    return false;
}

void weft_close_unwinder(void) {}

bool weft_unwind(const weft_machine_state *start, weft_backtrace *backtrace, weft_read_log *)
{
    weft_append_frame(backtrace, start->pc);
    return false;
}

#endif
