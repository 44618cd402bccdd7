#!/usr/bin/env bash
# Formatting, static analysis, module layering and vocabulary.
# Usage: lint.sh [PATH...]. Paths limit it to those files and directories, and skip the rules that
# concern the whole tree. clang-tidy checks a header through the sources that include it.
set -euo pipefail
paths=()
for path; do
    paths+=("$(realpath -e "$path")")
done
cd "$(dirname "$0")/.."
tools/need.sh git clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev shellcheck flake8 mypy \
    liburing-dev libhttp-parser-dev libssl-dev libdw-dev libhiredis-dev libpq-dev libcurl4-openssl-dev \
    libsqlite3-dev liblua5.4-dev libjemalloc-dev libboost-fiber-dev libtbb-dev libc6-dev-arm64-cross binutils

selected_files=$(git ls-files --cached --others --exclude-standard -- "${paths[@]}")
[ -n "$selected_files" ] || { echo "no source files in: $*" >&2 && exit 2; }

# Prints the selected files that match the pathspecs.
list_files() {
    comm -12 <(sort -u <<<"$selected_files") <(git ls-files --cached --others --exclude-standard -- "$@" | sort)
}

check_tree_rules() {
    tools/reference.py markdown | cmp - docs/api.md || { echo "run \`make docs\`" >&2 && exit 1; }

    # A key lasts as long as the process, so creating one cannot be timed in a loop.
    probes=$(grep -hA1 'PROBE(' bench/calls/*.c)
    while read -r call; do
        [[ $call = key_new || $probes =~ [\"\ ]${call}[\"\ :] ]] ||
            { echo "no probe in bench/calls times weft_$call" >&2 && exit 1; }
    done < <(grep -ohP '^WEFT_API [^(]*\bweft_\K(?!detail)\w+(?=\()' include/weft/*.h --exclude firmware.h)

    tools/check-layers.py

    # Metaphors that have a standard technical term, in file names or in text.
    local terms='crew|solo|doz(e|ing)|verdict|errand|curb|patience|loot|(?<!clang-)tidy|strand|doorstep|folder'
    terms="(?i)(?<![a-z])($terms|sighting|likeness|plain[ _]thread|(?<=_)(quickly|slowly))(e?s|d)?(?![a-z])"
    if git ls-files | grep -P "$terms" || git grep -InP "$terms" -- ':!CHANGELOG.md' ':!tools/lint.sh'; then
        echo "replace these words with the terms that docs/architecture.md uses" >&2
        exit 1
    fi

    if git grep -nE '^#\s*(if|elif).*__(x86_64|aarch64|riscv|XTENSA|arm|linux)' src ':!src/arch' ':!src/os'; then
        echo "only src/arch and src/os may test for a CPU or a system" >&2
        exit 1
    fi
}

# Prints a line of clang-tidy arguments for each file on stdin. Usage: add_flags FLAG...
add_flags() {
    local file standard
    while read -r file; do
        standard=gnu23
        [[ $file != *.cpp ]] || standard=gnu++23
        echo "$file" -- -std=$standard -D_GNU_SOURCE -DWEFT_URING -DWEFT_ASSERTIONS -Iinclude -Isrc -Itests/support -Ibuild/lint \
            -isystem /usr/include/postgresql -isystem /usr/include/lua5.4 -Iexamples/firmware/boards -Wall -Wextra "$@"
    done
}

list_tidy_jobs() {
    local firmware_only=('*/firmware/*.c' '*/baremetal/*.c' '*/single_thread/*.c' src/stack/arena.c 'esp-idf/*.c' 'tests/ports/idf/*.c')
    local growable_only=('src/stack/segmented/*.c' tests/growable/calls.c)
    local freestanding=(-ffreestanding -nostdlibinc)
    local growable_variants
    mapfile -t growable_variants < <(git grep -lw --untracked WEFT_GROWABLE -- 'src/*.c')
    list_files '*.cpp' | add_flags
    list_files '*.c' "${firmware_only[@]/#/:!}" "${growable_only[@]/#/:!}" ':!*/consumer/*' | add_flags
    list_files '*/consumer/*.c' | add_flags -std=c11
    list_files "${growable_only[@]}" "${growable_variants[@]}" tests/growable/generated/driver.c |
        add_flags -DWEFT_GROWABLE
    list_files 'src/*/sanitizer*.c' | add_flags -fsanitize=address
    list_files 'src/*/sanitizer*.c' | add_flags -fsanitize=thread
    list_files src/context/context.c | add_flags --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include
    list_files src/context/context.c | add_flags --target=riscv64-linux-gnu "${freestanding[@]}"

    # clang cannot target Xtensa, so that board has only gcc's warnings.
    list_files "${firmware_only[@]}" ':!esp-idf' ':!*/idf/*' ':!*/boards/arm.c' ':!*/boards/xtensa.c' |
        add_flags --target=riscv32-none-elf -march=rv32imafc -mabi=ilp32f "${freestanding[@]}"
    list_files examples/firmware/boards/arm.c src/context/context.c |
        add_flags --target=thumbv8m.main-none-eabihf -mcpu=cortex-m33 "${freestanding[@]}"
    list_files 'esp-idf/*.c' 'tests/ports/idf/*.c' |
        add_flags --target=riscv32-none-elf "${freestanding[@]}" -Iesp-idf/weft/include -Itests/ports/idf/include
}

list_files '*.c' '*.h' '*.cpp' | xargs -r clang-format-22 --dry-run --Werror
list_files '*.sh' '*.bash' .ci/run tools/weft-seeds | xargs -r shellcheck -x -s bash
list_files '*.py' | xargs -r /usr/bin/flake8
list_files '*.py' ':!tests' | xargs -r /usr/bin/mypy --strict --cache-dir build/mypy
[ $# -gt 0 ] || check_tree_rules

mkdir -p build/lint
cp cc/config.h.in build/lint/config.h
tools/snippets.sh build/lint
list_tidy_jobs | xargs -r -L1 -P"$(nproc)" clang-tidy-22 --quiet
