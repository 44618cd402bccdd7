"""gdb's `weft` commands, for 64-bit programs. They read raw memory through the layout table in
src/debug/gdb_layout.c, so they work on core files and need no debug information for weft."""

import contextlib
import os
import re
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, Iterator, NamedTuple, Optional

import gdb  # type: ignore[import]
import gdb.unwinder  # type: ignore[import]

WORD_SIZE = 8
PAGE_SIZE = 4096
MAX_STRING_LENGTH = 63
MAX_COPY_SIZE = 1 << 20
MAX_LISTED_TASKS, MAX_COUNTED_TASKS = 3, 10000  # as in src/debug/fiber_snapshot.h
PT_LOAD, PF_W = 1, 2  # from <elf.h>

# The frames that backtraces omit. Keep it equal to is_internal_function in src/debug/symbolizer.c.
INTERNAL_FUNCTION_PATTERN = re.compile(
    r"weft_(detail|arch)_|(weft_fiber_main|weft_context_root|__morestack)\b")

# The library functions whose callees are the program's code.
CALLBACK_INVOKERS = ("weft_try", "weft_call_through_thunk")


class Context(NamedTuple):
    """The fields of a weft_context."""
    sp: int
    fp: int
    pc: int


@dataclass
class Fiber:
    address: int
    id: int
    scheduler_number: int  # from 1
    worker: int  # the address of the worker that is running it, or 0
    thread_id: int  # of that worker's thread, or 0


def read_bytes(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_unsigned(address: int, size: int = WORD_SIZE) -> int:
    return int.from_bytes(read_bytes(address, size), "little")


def read_string(address: int) -> str:
    """Escapes control characters, quotes and backslashes. A null `address` yields ""."""
    raw = b""
    while (address and len(raw) < MAX_STRING_LENGTH
           and (byte := read_bytes(address + len(raw), 1)) != b"\0"):
        raw += byte
    return re.sub(r'[\x00-\x1f\x7f-\x9f"\\]', lambda match: f"\\x{ord(match[0]):02x}",
                  raw.decode(errors="replace"))


def get_symbol_address(name: str) -> int:
    try:
        return int(gdb.parse_and_eval(f"&'{name}'").cast(gdb.lookup_type("long")))
    except gdb.error:
        raise gdb.GdbError("This program has no weft scheduler's symbols.") from None


def format_call_site(return_address: int) -> str:
    if not return_address:
        return "?"
    pc = return_address - 1
    location = gdb.find_pc_line(pc)
    if location.symtab:
        return f"{location.symtab.filename}:{location.line}"
    return str(gdb.execute(f"info symbol {pc}", to_string=True)).split(" in section")[0]


def format_function(address: int) -> str:
    symbol = str(gdb.execute(f"info symbol {address}", to_string=True))
    name = symbol.split(" in section")[0] if " in section" in symbol else hex(address)
    location = gdb.find_pc_line(address)
    return f"{name} ({location.symtab.filename}:{location.line})" if location.symtab else name


class Process:
    """The schedulers of gdb's selected inferior. An int named `task` is a weft_fiber's address."""

    def __init__(self) -> None:
        if not gdb.selected_inferior().pid:
            raise gdb.GdbError("The program is not running, and there is no core file.")
        self.layout: dict[str, int] = {}
        entry = get_symbol_address("weft_debug_layout")
        while name := read_unsigned(entry):
            self.layout[read_string(name)] = read_unsigned(entry + WORD_SIZE)
            entry += 2 * WORD_SIZE

    def read_field(self, address: int, field: str, size: int = WORD_SIZE) -> int:
        return read_unsigned(address + self.layout[field], size)

    def read_context(self, address: int) -> Context:
        sp, fp, pc = struct.unpack("<QQQ", read_bytes(address, 3 * WORD_SIZE))
        try:
            # With clang, fp points to a frame record: see <weft/detail/arch.h>.
            if 0 <= fp - sp < self.layout["STACK_MAX"] and read_unsigned(fp + WORD_SIZE) == pc:
                fp = read_unsigned(fp)
        except gdb.MemoryError:
            pass
        return Context(sp, fp, pc)

    def get_state(self, task: int) -> int:
        return self.read_field(task, "fiber.state_word") & self.layout["STATE_MASK"]

    def is_live_state(self, state: int) -> bool:
        return state >= self.layout["FIBER_UNSTARTED"]

    def is_unstarted(self, fiber: Fiber) -> bool:
        return self.get_state(fiber.address) == self.layout["FIBER_UNSTARTED"]

    def get_name(self, task: int) -> str:
        return read_string(self.read_field(task, "fiber.execution.name"))

    def list_fibers(self) -> list[Fiber]:
        fibers = []
        scheduler, number = read_unsigned(get_symbol_address("weft_debug_schedulers")), 1
        while scheduler:
            fibers += sorted(self.scan_slabs(scheduler, number), key=lambda fiber: fiber.id)
            scheduler, number = self.read_field(scheduler, "sched.next"), number + 1
        return fibers

    def get_running_fibers(self, scheduler: int) -> dict[int, int]:
        """Maps the address of each worker's running fiber to that of the worker."""
        first_worker = self.read_field(scheduler, "sched.workers")
        workers = [first_worker + index * self.layout["sizeof worker"]
                   for index in range(self.read_field(scheduler, "sched.worker_count", 4))]
        return {self.read_field(worker, "worker.head.thread.running"): worker for worker in workers}

    def scan_slabs(self, scheduler: int, scheduler_number: int) -> Iterator[Fiber]:
        workers = self.get_running_fibers(scheduler)
        fiber_size = self.layout["sizeof fiber"]
        state_offset, id_offset = self.layout["fiber.state_word"], self.layout["fiber.execution.id"]
        slab = self.read_field(scheduler, "sched.fiber_pool.slabs")
        while slab:
            base = self.read_field(slab, "fiber_slab.fibers")
            contents = read_bytes(base, fiber_size * self.layout["FIBERS_PER_SLAB"])
            for offset in range(0, len(contents), fiber_size):
                if self.is_live_state(contents[offset + state_offset] & self.layout["STATE_MASK"]):
                    fiber_id, = struct.unpack_from("<Q", contents, offset + id_offset)
                    worker = workers.get(base + offset, 0)
                    thread_id = worker and self.read_field(worker, "worker.system_thread.id", 4)
                    yield Fiber(base + offset, fiber_id, scheduler_number, worker, thread_id)
            slab = self.read_field(slab, "fiber_slab.next")

    def find_fiber(self, argument: str) -> Fiber:
        """`argument` is ID, SCHEDULER.ID or a name."""
        matches = [fiber for fiber in self.list_fibers()
                   if argument in (str(fiber.id), f"{fiber.scheduler_number}.{fiber.id}")
                   or argument.strip('"') == self.get_name(fiber.address)]
        if len(matches) != 1:
            choices = " ".join(f"{fiber.scheduler_number}.{fiber.id}" for fiber in matches[:20])
            raise gdb.GdbError(f"That could be any of: {choices}" if matches
                               else f"There is no fiber {argument}. Try `weft fibers`.")
        return matches[0]

    def format_label(self, task: int) -> str:
        fiber_id = self.read_field(task, "fiber.execution.id")
        if not fiber_id:
            return "a non-worker thread"
        name = self.get_name(task)
        suffix = "" if self.is_live_state(self.get_state(task)) else ", which has ended"
        return f"fiber {fiber_id}" + (name and f' "{name}"') + suffix

    def get_wait_description(self, reason: int) -> tuple[str, int]:
        """Returns the text and the weft_subject_kind of a weft_wait_reason."""
        entry = (get_symbol_address("weft_debug_wait_reasons")
                 + reason * self.layout["sizeof wait_description"])
        return (read_string(self.read_field(entry, "wait_description.text")),
                self.read_field(entry, "wait_description.subject_kind", 1))

    def format_wait(self, op: int) -> str:
        text, subject_kind = self.get_wait_description(self.read_field(op, "op.wait_reason", 1))
        if subject_kind == self.layout["SUBJECT_NONE"]:
            return text
        if subject_kind == self.layout["SUBJECT_FD"]:
            return f"{text} {self.read_field(op, 'op.fd', 4)}"
        subject = self.read_field(op, "op.object")
        if subject_kind == self.layout["SUBJECT_FIBER"]:
            return f"{text} {self.format_label(subject)}"
        if subject_kind == self.layout["SUBJECT_MUTEX"] and (state := read_unsigned(subject)):
            owner = state & ~self.layout["MUTEX_CONTENDED"]
            return f"{text} {subject:#x}, held by {self.format_label(owner)}"
        return f"{text} {subject:#x}"

    def format_status(self, fiber: Fiber) -> str:
        if self.is_unstarted(fiber):
            return "has not started"
        if fiber.thread_id:
            return "is running"
        if join_target := self.read_field(fiber.address, "fiber.join_target"):
            text, _ = self.get_wait_description(self.layout["WAIT_JOIN"])
            return f"{text} {self.format_label(join_target)}"
        op = self.read_field(fiber.address, "fiber.op")
        is_waiting = self.get_state(fiber.address) >= self.layout["FIBER_UNINTERRUPTIBLE"]
        return self.format_wait(op) if is_waiting and op else "is ready"

    def get_first_frame_top(self, task: int) -> int:
        """Mirrors get_first_frame_top in stack_binding.c. Returns 0 if `task` has no stack."""
        base = self.read_field(task, "fiber.execution.stack.base")
        if not base:
            return 0
        end = base + self.read_field(task, "fiber.execution.stack.size")
        if self.read_field(task, "fiber.execution.has_segmented_stack", 1):
            return end - self.layout["sizeof segment"]
        alignment = self.layout["STACK_ALIGNMENT"]
        cold_data = self.read_field(task, "fiber.execution.name")
        if cold_data and self.read_field(cold_data, "fiber_cold_data.has_user_stack", 1):
            return end - end % alignment - alignment
        return end - (base >> 16) % 16 * self.layout["CACHE_LINE"] - 16  # the staggered top

    def get_spawn_site(self, fiber: Fiber) -> int:
        if self.is_unstarted(fiber):
            return self.read_field(fiber.address, "fiber.execution.context.pc")
        top = self.get_first_frame_top(fiber.address)
        return read_unsigned(top - WORD_SIZE) if top else 0

    def list_pending_task_functions(self, fiber: Fiber) -> list[int]:
        """Mirrors read_pending_tasks in fiber_snapshot.c. The newest task is first."""
        functions: list[int] = []
        task = fiber.worker and self.read_field(fiber.worker, "worker.head.thread.tasks.newest")
        with contextlib.suppress(gdb.MemoryError):  # a core file may lack the fiber's stack
            while (task and len(functions) < MAX_COUNTED_TASKS and
                   not self.read_field(task, "lazy_task.status") & self.layout["TASK_PROMOTED"]):
                functions.append(self.read_field(task, "lazy_task.fn"))
                task = self.read_field(task, "lazy_task.older")
        return functions

    def format_pending_tasks(self, fiber: Fiber) -> str:
        """Each line begins with a newline."""
        functions = self.list_pending_task_functions(fiber)
        text = "".join(f"\n  pending task {format_function(function)}"
                       for function in functions[:MAX_LISTED_TASKS])
        if len(functions) > MAX_LISTED_TASKS:
            qualifier = "at least " if len(functions) == MAX_COUNTED_TASKS else ""
            text += f"\n  and {qualifier}{len(functions) - MAX_LISTED_TASKS} older pending tasks"
        return text

    def format_summary(self, fiber: Fiber) -> str:
        prefix = f"scheduler {fiber.scheduler_number}: " if fiber.scheduler_number > 1 else ""
        return (f"{prefix}{self.format_label(fiber.address)} {self.format_status(fiber)}; "
                f"spawned at {format_call_site(self.get_spawn_site(fiber))}"
                + self.format_pending_tasks(fiber))

    def iterate_contexts(self, fiber: Fiber) -> Iterator[Optional[Context]]:
        """Yields a context for each of the fiber's stacks, innermost coroutine first. None stands
        for the registers of the thread that is running it."""
        yield (None if fiber.thread_id
               else self.read_context(fiber.address + self.layout["fiber.execution.context"]))
        coroutine = self.read_field(fiber.address, "fiber.execution.coro")
        while coroutine:
            yield self.read_context(coroutine + self.layout["coro.head.resumer"])
            coroutine = self.read_field(coroutine, "coro.outer")


@dataclass
class FrameId:
    sp: Any
    pc: Any


class FiberUnwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Presents a parked fiber as the caller of the thread's newest frame. It writes no register, so
    it works on a core file and does not modify a live process."""

    def __init__(self) -> None:
        super().__init__("weft")
        self.context: Optional[Context] = None
        self.newest_sp_and_pc = (0, 0)

    def select_context(self, context: Optional[Context]) -> None:
        if self.context or context:
            self.context = None
            gdb.invalidate_cached_frames()
        if context:
            frame = gdb.newest_frame()
            self.newest_sp_and_pc = (int(frame.read_register("sp")), frame.pc())
            self.context = context
            gdb.invalidate_cached_frames()

    def __call__(self, frame: Any) -> Any:
        sp, pc = frame.read_register("sp"), frame.read_register("pc")
        if not self.context or (int(sp), int(pc)) != self.newest_sp_and_pc:
            return None
        cpu = frame.architecture().name()
        fp_name = "rbp" if "86" in cpu else "x29" if "aarch64" in cpu else "fp"
        info = frame.create_unwind_info(FrameId(gdb.Value(8).cast(sp.type), pc))
        for name, value in zip(("sp", fp_name, "pc"), self.context):
            info.add_saved_register(name, gdb.Value(value).cast(frame.read_register(name).type))
        return info


# gdb may load this script twice: from the library, and from its auto-load directory.
REGISTERED_UNWINDERS = [unwinder for unwinder in gdb.frame_unwinders if unwinder.name == "weft"]
UNWINDER: FiberUnwinder = REGISTERED_UNWINDERS[0] if REGISTERED_UNWINDERS else FiberUnwinder()


def is_internal_frame(frame: Any) -> bool:
    return bool(INTERNAL_FUNCTION_PATTERN.match(frame.name() or ""))


def is_library_frame(frame: Any) -> bool:
    """Whether `frame` is a weft function's, or that of a function that weft called internally."""
    while frame:
        name = frame.name() or ""
        if name.startswith("weft_") and not is_internal_frame(frame):
            return name not in CALLBACK_INVOKERS
        frame = frame.older()
    return False


def select_stack(fiber: Fiber, context: Optional[Context]) -> list[Any]:
    """Makes the stack of `context` gdb's current one. Returns its frames, except internal ones."""
    UNWINDER.select_context(None)
    for thread in gdb.selected_inferior().threads():
        if not context and thread.ptid[1] == fiber.thread_id:
            thread.switch()
    UNWINDER.select_context(context)
    frame = gdb.newest_frame()
    if context:  # skip the thread's own newest frame, and the functions inlined into it
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        frame = frame.older()
    frames = []
    while frame:
        if not is_internal_frame(frame):
            frames.append(frame)
        frame = frame.older()
    return frames


def format_frame(frame: Any) -> str:
    location = frame.find_sal()
    source = f" at {location.symtab.filename}:{location.line}" if location.symtab else ""
    return f"#{frame.level():<3} {frame.name() or hex(frame.pc())}{source}"


def copy_readable_pages(core: BinaryIO, offset: int, address: int, size: int) -> None:
    """Copies memory to `offset` in `core`, bisecting around unreadable pages."""
    try:
        data = read_bytes(address, size) if size <= MAX_COPY_SIZE else None
    except gdb.MemoryError:
        data = None
    if data and data.strip(b"\0"):
        core.seek(offset)
        core.write(data)
    elif not data and size > PAGE_SIZE:
        half = (size // PAGE_SIZE + 1) // 2 * PAGE_SIZE
        copy_readable_pages(core, offset, address, half)
        copy_readable_pages(core, offset + half, address + half, size - half)


# gdb shows each command's docstring as its help text.
class WeftCommand(gdb.Command):  # type: ignore[misc]
    """Inspect weft's fibers."""

    def __init__(self, name: str, prefix: bool = False) -> None:
        super().__init__(name, gdb.COMMAND_STACK, prefix=prefix)


class ListFibersCommand(WeftCommand):
    """List each fiber: its id and name, what it waits for, its spawn site and its pending tasks."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        process = Process()
        for fiber in process.list_fibers():
            print(process.format_summary(fiber))


class BacktraceCommand(WeftCommand):
    """Print a fiber's backtrace: weft bt ID, weft bt NAME or weft bt all."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not argument:
            raise gdb.GdbError("Usage: weft bt ID|NAME|all")
        process = Process()
        fibers = process.list_fibers() if argument == "all" else [process.find_fiber(argument)]
        saved_thread, saved_context = gdb.selected_thread(), UNWINDER.context
        try:
            for fiber in fibers:
                print(process.format_summary(fiber))
                if not process.is_unstarted(fiber):
                    for context in process.iterate_contexts(fiber):
                        for frame in select_stack(fiber, context):
                            print("  " + format_frame(frame))
        finally:
            saved_thread.switch()
            UNWINDER.select_context(saved_context)


class SelectFiberCommand(WeftCommand):
    """Select a fiber, for bt, up, down, print and info locals: weft fiber ID or weft fiber NAME.
With no argument, select the thread's own stack again. Resuming the program also does that."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not argument:
            UNWINDER.select_context(None)
            return
        process = Process()
        fiber = process.find_fiber(argument)
        if process.is_unstarted(fiber):
            raise gdb.GdbError("That fiber has not started, so it has no stack.")
        frames = select_stack(fiber, next(process.iterate_contexts(fiber)))
        user_frames = [frame for frame in frames
                       if frame.function() and not is_library_frame(frame)] or frames
        print(process.format_summary(fiber))
        if user_frames:
            user_frames[0].select()
            print(format_frame(user_frames[0]))


class GcoreCommand(WeftCommand):
    """Save a core file that includes fibers' stacks: gcore [FILE].
generate-core-file stops copying a mapping at its first guard region, so this copies the rest."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        path = os.path.expanduser(argument or f"core.{gdb.selected_inferior().pid}")
        gdb.execute(f"generate-core-file {path}", to_string=True)
        with open(path, "r+b") as core:
            # e_phoff, e_phentsize and e_phnum of the Elf64_Ehdr.
            table_offset, entry_size, entry_count = struct.unpack("<32xQ14xHH", core.read(58))
            for index in range(entry_count):
                core.seek(table_offset + index * entry_size)
                # p_type, p_flags, p_offset, p_vaddr and p_filesz of an Elf64_Phdr.
                kind, flags, offset, address, size = struct.unpack("<IIQQ8xQ", core.read(40))
                if kind == PT_LOAD and flags & PF_W:
                    copy_readable_pages(core, offset, address, size)
        print(f"Saved corefile {path}")


def clear_selection(event: Any) -> None:
    UNWINDER.context = None


if not REGISTERED_UNWINDERS:
    gdb.unwinder.register_unwinder(None, UNWINDER)
    gdb.events.cont.connect(clear_selection)
    WeftCommand("weft", prefix=True)
    ListFibersCommand("weft fibers")
    BacktraceCommand("weft bt")
    SelectFiberCommand("weft fiber")
    GcoreCommand("gcore")
