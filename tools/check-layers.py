#!/usr/bin/env python3
"""Checks the dependencies among the library's modules, which are the directories in src/.

Usage: check-layers.py [ROOT]

It compiles the Linux, growable and firmware builds of the tree at ROOT, reads the object files'
symbols with nm, and fails on:

  - a reference to a symbol that a higher module defines, or an #include of its header;
  - a cycle among modules, or among object files;
  - a source file that no sources.cmake lists, or two C files with the same name.

A function or object that is declared in a header named *_interface.h is a link-time interface: a
lower module uses it, and a higher module implements it. References to it are ignored, and such a
header may include the implementation's header.

Only symbols with the weft_ prefix count. The library's other global symbols interpose functions of
the C and C++ libraries, and a call to one of those is a dependency on that library.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# From lowest to highest. Modules in the same layer may not depend on each other.
LAYERS = [
    ["base"], ["arch"], ["os"], ["stack"], ["context"], ["fiber"], ["sched"], ["sync"],
    ["blocking"], ["io"], ["debug"], ["hooks", "tls"],
]
LAYER_INDEXES = {module: index for index, layer in enumerate(LAYERS) for module in layer}
CPUS = ["x86_64", "aarch64", "riscv", "arm", "xtensa"]
MAX_SYMBOLS_SHOWN = 4

# Optimization removes the references that a constant argument of an inline function disables.
COMPILE_COMMAND = ["clang-22", "-std=gnu23", "-O1", "-w", "-Iinclude", "-Isrc", "-DWEFT_ASSERTIONS"]
LINUX_FLAGS = ["-D_GNU_SOURCE", "-DWEFT_URING", '-DWEFT_GDB_SCRIPT="/dev/null"']

# Maps (user, definer), two files or two modules, to the symbols that the user references.
Graph = dict[tuple[str, str], set[str]]


@dataclass(frozen=True)
class Build:
    name: str
    cpu: str
    groups: list[str]  # as cmake/sources.cmake names them
    flags: list[str]


@dataclass(frozen=True)
class SymbolTable:
    defined: set[str]
    undefined: set[str]


NATIVE_CPU = next(cpu for cpu in CPUS if platform.machine().startswith(cpu))
BUILDS = [
    Build("Linux", NATIVE_CPU, ["context", "scheduler", "uring", "hooks", "tls"], LINUX_FLAGS),
    Build("growable", NATIVE_CPU, ["context", "scheduler", "uring", "segmented", "static_start"],
          [*LINUX_FLAGS, "-DWEFT_GROWABLE"]),
    Build("firmware", "riscv", ["firmware"],
          ["--target=riscv32-none-elf", "-ffreestanding", "-nostdlibinc"]),
]


def run_command(command: list[str]) -> str:
    """Returns the standard output of `command`. Raises CalledProcessError if it fails."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def find_files(pattern: str) -> list[str]:
    return sorted(str(path) for path in Path("src").rglob(pattern))


def get_module(path: str) -> str:
    return Path(path).parts[1]


def is_upward(user_module: str, definer_module: str) -> bool:
    return (user_module != definer_module
            and LAYER_INDEXES[definer_module] >= LAYER_INDEXES[user_module])


def read_source_groups(cpu: str, work_directory: Path) -> dict[str, list[str]]:
    """Returns the files that cmake/sources.cmake puts in each group for `cpu`."""
    script = work_directory / "print-sources.cmake"
    script.write_text("""
        include(${CMAKE_SOURCE_DIR}/cmake/sources.cmake)
        foreach(group IN LISTS weft_source_groups)
          message(STATUS "${group};${weft_${group}_sources}")
        endforeach()""")
    groups = {}
    for line in run_command(["cmake", f"-Dcpu={cpu}", "-P", str(script)]).splitlines():
        group, *paths = line.removeprefix("-- ").split(";")
        groups[group] = [os.path.relpath(path) for path in paths if path]
    return groups


def check_source_files(listed_files: set[str]) -> Iterator[str]:
    for path in find_files("*.[cS]"):
        if path not in listed_files:
            yield f"no sources.cmake lists {path}"
    paths_by_name = defaultdict(list)
    for path in find_files("*.c"):
        paths_by_name[Path(path).name].append(path)
    for paths in paths_by_name.values():
        if len(paths) > 1:
            yield f"duplicate file name: {', '.join(paths)}"


def check_includes() -> Iterator[str]:
    for path in find_files("*.[chS]"):
        if path.endswith("_interface.h"):
            continue
        for header in re.findall(r'^\s*#\s*include\s+"(.+?)"', Path(path).read_text(), re.M):
            # Like the compiler, look beside the including file first, and then in src/.
            sibling = Path(path).parent / header
            included = os.path.normpath(sibling if sibling.exists() else Path("src", header))
            if (included.startswith("src/") and Path(included).exists()
                    and is_upward(get_module(path), get_module(included))):
                yield f"upward #include: {path} -> {included}"


def parse_declared_symbols(header_text: str) -> Iterator[str]:
    """Yields the functions and extern objects that `header_text` declares at file scope."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", header_text, flags=re.S)
    text = re.sub(r"^\s*#(?:.*\\\n)*.*", "", text, flags=re.M)
    replacement_count = 1
    while replacement_count:  # from the innermost braces outward
        text, replacement_count = re.subn(r"\{[^{}]*\}", ";", text)
    for declaration in text.split(";"):
        if re.search(r"\b(typedef|static)\b", declaration):
            continue
        if function := re.search(r"\b(weft_\w+)\s*\((?!\s*\*)", declaration):
            yield function[1]
        elif re.search(r"\bextern\b", declaration):
            yield from re.findall(r"\b(weft_\w+)\s*(?=[\[,]|\)\s*\(|__attribute__|$)", declaration)


def read_symbol_table(source: str, build: Build, work_directory: Path) -> SymbolTable:
    object_file = str(work_directory / f"{build.name}-{source.replace('/', '-')}.o")
    run_command([*COMPILE_COMMAND, *build.flags, "-c", source, "-o", object_file])
    table = SymbolTable(set(), set())
    for line in run_command(["nm", "--extern-only", "--portability", object_file]).splitlines():
        symbol, symbol_type = line.split()[:2]
        if symbol.startswith("weft_"):
            (table.undefined if symbol_type in "Uwv" else table.defined).add(symbol)
    return table


def build_file_graph(tables: dict[str, SymbolTable], interface_symbols: set[str]) -> Graph:
    # A weak function from a header has many definers. The one in the lowest module stands for all.
    definers: dict[str, str] = {}
    for path in sorted(tables, key=lambda path: LAYER_INDEXES[get_module(path)]):
        for symbol in tables[path].defined:
            definers.setdefault(symbol, path)
    graph: Graph = defaultdict(set)
    for path, table in tables.items():
        for symbol in (table.undefined & definers.keys()) - interface_symbols:
            graph[path, definers[symbol]].add(symbol)
    return graph


def build_module_graph(file_graph: Graph) -> Graph:
    graph: Graph = defaultdict(set)
    for (user, definer), symbols in file_graph.items():
        if get_module(user) != get_module(definer):
            graph[get_module(user), get_module(definer)] |= symbols
    return graph


def find_cyclic_components(graph: Graph) -> list[list[str]]:
    """Returns the strongly connected components of `graph` that contain a cycle."""
    reachable: dict[str, set[str]] = {node: set() for edge in graph for node in edge}
    for user, definer in graph:
        reachable[user].add(definer)
    for intermediate, successors in reachable.items():  # Warshall's transitive closure
        for nodes in reachable.values():
            if intermediate in nodes:
                nodes |= successors
    components = {frozenset(other for other in nodes if node in reachable[other])
                  for node, nodes in reachable.items()}
    return sorted(sorted(component) for component in components if component)


def format_edge(edge: tuple[str, str], symbols: set[str]) -> str:
    names = sorted(symbols)
    if len(names) > MAX_SYMBOLS_SHOWN:
        names[MAX_SYMBOLS_SHOWN:] = [f"and {len(names) - MAX_SYMBOLS_SHOWN} more"]
    return f"{edge[0]} -> {edge[1]}: {', '.join(names)}"


def check_cycles(node_kind: str, graph: Graph) -> Iterator[str]:
    for component in find_cyclic_components(graph):
        edges = [format_edge(edge, graph[edge]) for edge in sorted(graph)
                 if edge[0] in component and edge[1] in component]
        yield "\n    ".join([f"{node_kind} cycle: {', '.join(component)}", *edges])


def check_references(file_graph: Graph) -> Iterator[str]:
    for edge, symbols in sorted(file_graph.items()):
        if is_upward(get_module(edge[0]), get_module(edge[1])):
            yield f"upward reference: {format_edge(edge, symbols)}"
    yield from check_cycles("module", build_module_graph(file_graph))
    yield from check_cycles("file", file_graph)


def check_tree(work_directory: Path) -> Iterator[str]:
    if unknown_modules := {get_module(path) for path in find_files("*.[chS]")} - set(LAYER_INDEXES):
        yield f"LAYERS in check-layers.py omits: {', '.join(sorted(unknown_modules))}"
        return
    groups_by_cpu = {cpu: read_source_groups(cpu, work_directory) for cpu in CPUS}
    yield from check_source_files(
        {path for groups in groups_by_cpu.values() for paths in groups.values() for path in paths})
    yield from check_includes()

    interface_symbols = {symbol for path in find_files("*_interface.h")
                         for symbol in parse_declared_symbols(Path(path).read_text())}
    build_names_by_error = defaultdict(list)
    with ThreadPoolExecutor(os.cpu_count()) as executor:
        for build in BUILDS:
            futures = {source: executor.submit(read_symbol_table, source, build, work_directory)
                       for group in build.groups for source in groups_by_cpu[build.cpu][group]}
            tables = {source: future.result() for source, future in futures.items()}
            for error in check_references(build_file_graph(tables, interface_symbols)):
                build_names_by_error[error].append(build.name)
    for error, build_names in build_names_by_error.items():
        yield f"[{', '.join(build_names)}] {error}"


def main() -> int:
    if len(sys.argv) > 2 or (len(sys.argv) == 2 and not Path(sys.argv[1], "src").is_dir()):
        sys.exit("usage: check-layers.py [ROOT], where ROOT contains src/")
    os.chdir(sys.argv[1] if len(sys.argv) == 2 else Path(__file__).resolve().parent.parent)
    has_errors = False
    try:
        with tempfile.TemporaryDirectory() as work_directory:
            for error in check_tree(Path(work_directory)):
                print(error, file=sys.stderr)
                has_errors = True
    except subprocess.CalledProcessError as failure:
        sys.exit(f"command failed: {' '.join(failure.cmd)}")
    return int(has_errors)


if __name__ == "__main__":
    sys.exit(main())
