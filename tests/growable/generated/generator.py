"""Generates C programs whose functions have many kinds of frame and make many kinds of call."""

import random
from dataclasses import dataclass

FUNCTION_COUNT = 20
FILE_COUNT = 3
NON_SPLIT_FILE = FILE_COUNT - 1  # the index of the file that weft-cc does not build
MAX_CALL_COUNT = 8  # calls by one function, including those of its callees
OVERALIGNED = ("aligned", "vector32")

CLOBBERS = {
    "x86_64": ["rbx", "r12", "r13", "r14", "r15"],
    "aarch64": ["x20", "x21", "x22", "x25", "x28", "d8", "d11"],
    "riscv64": ["s2", "s3", "s5", "s8", "s11", "fs0"],
}


@dataclass(frozen=True)
class Type:
    name: str
    from_hash: str  # an expression of this type, from the hash {0}
    to_hash: str  # a hash, from the variable {0}
    definition: str = ""
    is_promoted: bool = False  # so it cannot be a variable argument


SCALARS = [
    Type("uint64_t", "{0}", "{0}"),
    Type("unsigned", "(unsigned){0}", "{0}"),
    Type("signed char", "(signed char){0}", "(uint64_t){0}", is_promoted=True),
    Type("double", "(double)({0} >> 20)", "(uint64_t){0}"),
    Type("float", "(float)({0} >> 50)", "(uint64_t){0}", is_promoted=True),
    Type("long double", "(long double)({0} >> 8)", "(uint64_t){0}"),
    Type("unsigned __int128", "((unsigned __int128){0} << 40)", "(uint64_t)({0} >> 40)"),
]


def make_aggregate(name, element, count, alignment, is_vector=False):
    if is_vector:
        body, member = f"{element} {name} __attribute__((vector_size({alignment})))", "[i]"
    else:
        body, member = f"struct {{ _Alignas({alignment}) {element} w[{count}]; }} {name}", ".w[i]"
    return Type(
        name,
        f"make_{name}({{0}})",
        f"digest_{name}(&{{0}})",
        f"""
typedef {body};
static inline {name} make_{name}(uint64_t h)
{{ {name} v; for (int i = 0; i < {count}; i++) v{member} = (h >> 50) + i; return v; }}
static inline uint64_t digest_{name}(const {name} *v)
{{ uint64_t h = 0; for (int i = 0; i < {count}; i++) h = 3 * h + (uint64_t)(*v){member};
   return h; }}""",
    )


def consume_result(result_type, expression):
    digest = result_type.to_hash.format("r")
    return f"{{ {result_type.name} r = {expression}; h = mix_hash(h, {digest}); }}"


@dataclass
class Function:
    name: str
    file_index: int
    is_static: bool
    convention: str
    result: Type
    parameters: list
    variable_arguments: list | None
    may_use_alloca: bool
    call_count: int = 1
    body: str = ""

    def format_declaration(self):
        parameters = ["uint64_t h"] + [f"{p.name} p{i}" for i, p in enumerate(self.parameters)]
        parameters += ["..."] * (self.variable_arguments is not None)
        return (
            f"{'static ' * self.is_static}__attribute__((noinline{self.convention})) "
            f"{self.result.name} {self.name}({', '.join(parameters)})"
        )


class Generator:
    def __init__(self, seed, cpu, is_clang, has_wide_vectors):
        self.random = random.Random(seed)
        self.cpu = cpu
        self.is_clang = is_clang
        self.name_count = 0
        self.functions = []  # each calls only earlier ones
        choose = self.random.choice
        self.types = (
            SCALARS
            + 3 * SCALARS[:1]
            + [
                make_aggregate("vector16", "uint64_t", 2, 16, is_vector=True),
                make_aggregate("pair", choose(["uint64_t", "double"]), 2, 8),
                make_aggregate("structure", "uint64_t", self.random.randint(3, 12), 8),
                make_aggregate(
                    "aligned", "uint64_t", choose([1, 5, 9]), choose([16, 32, 64, 128, 256])
                ),
            ]
        )
        if has_wide_vectors:
            self.types.append(make_aggregate("vector32", "double", 4, 32, is_vector=True))
        if self.choose_bool(0.2):
            self.types.append(make_aggregate("large", "uint64_t", choose([100, 509, 600]), 8))

    def choose_bool(self, probability):
        return self.random.random() < probability

    def make_name(self, prefix):
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    def choose_types(self, types):
        count = self.random.choice([0, 1, 2, 3, 5, 6, 7, 8, 9, 12, 14])
        if self.choose_bool(0.3):
            return [self.random.choice(types[:4])] * count
        return self.random.choices(types, k=count)

    def make_signature(self):
        file_index = self.random.choice([0, 0, 0, 1, 1, NON_SPLIT_FILE])
        is_static = file_index != NON_SPLIT_FILE and self.choose_bool(0.3)
        function = Function(
            self.make_name("f"),
            file_index,
            is_static,
            "",
            self.random.choice(self.types),
            self.choose_types(self.types),
            None,
            self.choose_bool(0.3),
        )
        if self.choose_bool(0.2):
            function.variable_arguments = self.choose_types(
                [t for t in self.types if not t.is_promoted]
            )
            if self.is_clang:  # whose callers and callees disagree about these named parameters
                function.parameters = [t for t in function.parameters if t.name != "vector32"]
        elif self.cpu == "x86_64" and self.choose_bool(0.25):
            conventions = ["ms_abi", "preserve_none"]
            conventions += (
                ["preserve_most", "preserve_all"]
                if self.is_clang
                else ["no_callee_saved_registers", "force_align_arg_pointer"]
            )
            function.convention = ", " + self.random.choice(conventions)
            # clang's preserve_none passes an 11th argument in r11, which weft-cc refuses.
            function.parameters = self.random.choices(SCALARS[:5], k=self.random.randint(0, 9))
            function.result = self.random.choice(SCALARS[:5])
        return function

    def can_call(self, caller, callee):
        if callee.is_static and callee.file_index != caller.file_index:
            return False
        # From a dynamic frame, clang misaligns over-aligned arguments, and weft-cc refuses a call
        # that would make it save its base pointer.
        if self.is_clang and self.cpu == "x86_64" and caller.may_use_alloca:
            types = callee.parameters + (callee.variable_arguments or [])
            if "preserve_none" in callee.convention or any(t.name in OVERALIGNED for t in types):
                return False
        return caller.call_count + callee.call_count <= MAX_CALL_COUNT

    def find_callees(self, caller):
        return [callee for callee in self.functions if self.can_call(caller, callee)]

    def make_call(self, callee, is_indirect=False):
        types = callee.parameters + (callee.variable_arguments or [])
        arguments = ["h"] + [t.from_hash.format(f"mix_hash(h, {i})") for i, t in enumerate(types)]
        target = callee.name
        if is_indirect:
            target = f'({{ __auto_type q = &{target}; __asm__("" : "+r"(q)); q; }})'
        return f"{target}({', '.join(arguments)})"

    def make_call_statement(self, caller):
        callees = self.find_callees(caller)
        if not callees:
            return "h++;"
        callee = self.random.choice(callees)
        caller.call_count += callee.call_count
        call = self.make_call(callee, self.choose_bool(0.3))
        return consume_result(callee.result, call)

    def wrap_in_array(self, declaration, name, size, alignment, inner):
        """The array is filled before `inner`, and read after it."""
        indices = f"for (size_t i = 0; i < {size}; i += 1 + {size} / 16)"
        return (
            f"{{ {declaration}; h += get_misalignment({name}, {alignment});\n"
            f"{indices} {name}[i] = h + i;\n{name}[{size} - 1] = 7;\n{inner}\n"
            f"{indices} h = 5 * h + {name}[i];\nh += {name}[{size} - 1]; }}"
        )

    def needs_small_frame(self, function):
        """weft-cc refuses these conventions with a probe loop, which gcc miscompiles."""
        return not self.is_clang and function.convention in (
            ", preserve_none",
            ", no_callee_saved_registers",
        )

    def make_array(self, function, depth):
        name = self.make_name("a")
        sizes = [1, 8, 24, 40, 72, 200, 1000, 4088, 5000, 20000, 70000, 300000]
        alignments = [1, 8, 16, 32, 32, 64, 64, 128, 256, 4096, 8192]
        if self.needs_small_frame(function):
            sizes, alignments = sizes[:6], alignments[:-2]
        elif function.variable_arguments is not None:  # weft-cc refuses a large one with clang
            sizes = sizes[:-1]
        size = self.random.choice(sizes[: self.random.choice([6, 9, 12])]) + self.random.randint(
            0, 16
        )
        alignment = self.random.choice(alignments)
        return self.wrap_in_array(
            f"_Alignas({alignment}) volatile unsigned char {name}[{size}]",
            name,
            size,
            alignment,
            self.make_block(function, depth),
        )

    def make_dynamic_array(self, function, depth):
        name = self.make_name("a")
        size = f"(size_t)({self.random.choice([1, 24, 1000, 9000])} + opaque_zero)"
        alignment = self.random.choice([1, 16, 64])
        declaration = self.random.choice(
            [
                f"_Alignas({alignment}) volatile unsigned char {name}[{size}]",
                f"volatile unsigned char *{name} = "
                f"__builtin_alloca_with_align({size}, {8 * alignment})",
            ]
        )
        return self.wrap_in_array(
            declaration, name, size, alignment, self.make_block(function, depth)
        )

    def make_library_call(self, function, depth):
        count = self.random.randint(0, 9)
        values = "".join(f", (int)(h >> {i})" for i in range(count))
        return (
            f'{{ static char text[128]; h += snprintf(text, 128, "{"%x" * count}%.1f"{values}, '
            f"(double)(h & 7)); h += text[0]; }}"
        )

    def make_switch(self, function, depth):
        cases = "".join(
            f"case {i}: {self.make_block(function, depth + 1)} h ^= {i * 77}; break;\n"
            for i in range(self.random.choice([3, 6, 8]))
        )
        return f"switch (h >> 9 & 7) {{\n{cases}}}"

    def make_computed_goto(self, function, depth):
        name = self.make_name("label")
        return (
            f"{{ static void *const targets[] = {{&&{name}_0, &&{name}_1}};\n"
            f"goto *targets[h >> 5 & 1];\n{name}_0: h += 3; {self.make_call_statement(function)}\n"
            f"{name}_1: h += 5; }}"
        )

    def make_loop(self, function, depth):
        name = self.make_name("n")
        body = self.make_block(function, depth)
        return f"for (int {name} = opaque_zero; {name} < 2; {name}++) {{ {body} }}"

    def make_register_pressure(self, function, depth):
        names = [self.make_name("v") for _ in range(self.random.randint(2, 12))]
        clobbers = self.random.sample(CLOBBERS[self.cpu], self.random.randint(0, 5))
        # clang may keep a base pointer in rbx.
        clobbers = ", ".join(f'"{c}"' for c in clobbers if not (self.is_clang and c == "rbx"))
        return (
            "{ "
            + "".join(f"uint64_t {n} = h + opaque_zero * {i + 2}; " for i, n in enumerate(names))
            + f'__asm__ volatile("" ::: {clobbers});\n{self.make_block(function, depth)}\n'
            + "".join(f"h = 3 * h + {n}; " for n in names)
            + "}"
        )

    def make_cleanup(self, function, depth):
        return (
            f"{{ __attribute__((cleanup(consume_value))) uint64_t {self.make_name('c')} = h;\n"
            f"{self.make_block(function, depth)} }}"
        )

    def make_noreturn_path(self, function, depth):
        arguments = "".join(f", h + {i}" for i in range(self.random.randint(0, 10)))
        return self.random.choice(
            [
                f"if (opaque_zero) report_unreachable(0{arguments});",
                "if (opaque_zero) __builtin_trap();",
            ]
        )

    def make_block(self, function, depth):
        leaves = [lambda *_: self.make_call_statement(function)] * 3 + [
            self.make_library_call,
            self.make_noreturn_path,
            lambda *_: "h = mix_hash(h, 1);",
        ]
        nested = (
            [self.make_array] * 4
            + [self.make_register_pressure] * 2
            + [self.make_switch, self.make_loop, self.make_cleanup]
        )
        nested += [self.make_dynamic_array] * 3 * function.may_use_alloca
        count = self.random.randint(1, max(1, 3 - depth))
        return "\n".join(
            self.random.choice(leaves + nested * (depth < 2))(function, depth + 1)
            for _ in range(count)
        )

    def make_body(self, function):
        result = function.result
        lines = [
            f"h = mix_hash(h, {p.to_hash.format(f'p{i}')});"
            for i, p in enumerate(function.parameters)
        ]
        if self.choose_bool(0.3):  # these paths may run before the prologue
            cases = "".join(
                f"case {i}: return {result.from_hash.format(f'(h * {2 * i + 3} >> {i})')};\n"
                for i in range(self.random.choice([1, 6]))
            )
            lines.insert(0, f"switch (h >> 3 & 15) {{\n{cases}}}")
        if function.variable_arguments is not None:
            last = f"p{len(function.parameters) - 1}" if function.parameters else "h"
            lines.append(f"va_list list; va_start(list, {last});")
            lines += [
                consume_result(t, f"va_arg(list, {t.name})") for t in function.variable_arguments
            ]
            lines.append("va_end(list);")
        if self.choose_bool(0.1):
            lines.append(self.make_computed_goto(function, 0))
        elif self.choose_bool(0.85):
            lines.append(self.make_block(function, 0))
        return "\n".join(lines)

    def add_function(self):
        function = self.make_signature()
        callees = self.find_callees(function)
        callee = self.random.choice(callees) if callees and self.choose_bool(0.4) else None
        ending = f"return {function.result.from_hash.format('h')};"
        if callee:  # a tail call, which a matching signature makes possible with stack arguments
            function.call_count += callee.call_count
            function.result = callee.result
            function.convention = callee.convention
            if callee.convention or self.choose_bool(0.6):
                function.parameters, function.variable_arguments = callee.parameters, None
            ending = f"return {self.make_call(callee, self.choose_bool(0.3))};"
        function.body = f"{self.make_body(function)}\n{ending}"
        self.functions.append(function)

    def make_entry(self, function):
        name, result = function.name, function.result
        # A static function keeps the standard convention only if its address is taken.
        address = "0" if function.is_static and self.choose_bool(0.5) else name
        return (
            f"uint64_t enter_{name}(uint64_t h)\n{{ h = mix_hash(h, 99); "
            f"{consume_result(result, self.make_call(function))} return h; }}\n"
            f"void (*const address_of_{name})(void) = (void (*)(void)){address};"
        )

    def make_file(self, file_index):
        lines = [
            '#include "generated.h"\n#include <stdarg.h>\n#include <stdio.h>',
            "static inline void consume_value(uint64_t *value) { opaque_zero &= *value; }",
        ]
        lines += [t.definition for t in self.types if t.definition]
        for function in self.functions:
            if function.file_index == file_index:
                lines.append(f"{function.format_declaration()}\n{{\n{function.body}\n}}")
            elif not function.is_static:
                lines.append(f"{function.format_declaration()};")
            if function.file_index % NON_SPLIT_FILE == file_index:  # entries are split-stack code
                lines.append(self.make_entry(function))
        if file_index == 0:
            lines.append(self.make_table())
        return "\n".join(lines) + "\n"

    def make_table(self):
        names = [function.name for function in self.functions]
        lines = [
            f"uint64_t enter_{name}(uint64_t); extern void (*const address_of_{name})(void);"
            for name in names
        ]
        cases = ", ".join(f"{{enter_{name}, &address_of_{name}}}" for name in names)
        return "\n".join(
            lines
            + [
                f"const generated_case generated_cases[] = {{{cases}}};",
                f"const size_t generated_case_count = {len(names)};",
                "void *run_cases(void *);",
                "void *start_cases(void *unused) { return run_cases(unused); }",
            ]
        )


def generate_sources(seed, cpu, is_clang, has_wide_vectors):
    """Returns the text of each of FILE_COUNT files."""
    generator = Generator(seed, cpu, is_clang, has_wide_vectors)
    for _ in range(FUNCTION_COUNT):
        generator.add_function()
    return [generator.make_file(index) for index in range(FILE_COUNT)]
