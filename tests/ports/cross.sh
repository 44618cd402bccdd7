#!/usr/bin/env bash
# Builds and tests each target under QEMU at three levels, then injects faults that the tests must
# detect, and prints one result line for each machine. Usage: cross.sh [TARGET...]
#
# HOSTED_LEVELS limits the levels of the Linux targets, and BOARD_LEVELS those of the boards. Both must
# include -O2, and the second -Os. Linux targets in the comma-separated PARTIAL_TARGETS run only the
# suites that depend on the CPU or its word size.
# Each machine and level is a job on one CPU, so that configuring, linking and emulating overlap.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/suites.bash
root=$PWD
output_directory=$root/build/cross
levels=(-O2 -Os -O0) # slowest first
cpu_count=$(nproc)
ulimit -c 0

fail() {
    echo "failed: $*"
    exit 1
}

is_hosted() {
    [[ $1 =~ ^(aarch64|riscv64|armhf)$ ]]
}

list_levels() {
    if is_hosted "$1"; then echo "${HOSTED_LEVELS:-${levels[*]}}"; else echo "${BOARD_LEVELS:-${levels[*]}}"; fi
}

# Usage: build_machine DIRECTORY MACHINE LEVEL
build_machine() {
    local options=(--toolchain cmake/qemu-board.cmake -DWEFT_BOARD="$2") is_full_build=OFF has_assertions=ON
    # -Os measures size and instruction counts, so it tests the release code.
    [ "$3" != -Os ] || has_assertions=OFF
    # Growable stacks, the suites with no code that depends on the CPU, and the parts that a cross build
    # compiles but does not test, need only one level.
    local suites=$switch_suites,thread_binding
    [ "$3" != -O2 ] || is_full_build=ON suites=
    [[ $3 != -O2 || ,${PARTIAL_TARGETS:-}, != *,$2,* ]] || suites=$port_suites
    ! is_hosted "$2" || options=(--toolchain cmake/qemu-user.cmake -DWEFT_CPU="$2"
        -DCMAKE_CXX_FLAGS_CROSS="$3" -DWEFT_{GROWABLE,EXAMPLES,HOOKS}"=$is_full_build" -DWEFT_TEST_SUITES="$suites")
    cmake -S . -B "$1" -G Ninja --log-level=WARNING -Wno-unused-cli "${options[@]}" \
        -DCMAKE_BUILD_TYPE=Cross -DCMAKE_C_FLAGS_CROSS="$3" -DWEFT_SANITIZER_LIBRARIES=OFF \
        -DWEFT_ASSERTIONS=$has_assertions -DWEFT_WERROR="${CI:+ON}"
    cmake --build "$1" -j"$jobs_per_build" -- --quiet
}

# Usage: run_emulated DIRECTORY PROGRAM [ARGUMENT...]
run_emulated() {
    local emulator process_status
    read -ra emulator <"$1/tests/ports/emulator"
    # A board's QEMU wakes its main thread at each timer event. Keeping its threads on the current CPU,
    # without wake-up preemption, avoids an IPI and a context switch each time. With icount, the
    # board's behaviour does not depend on the host's scheduling.
    if [[ ${emulator[0]} = qemu-system-* ]]; then
        read -ra process_status </proc/self/stat
        emulator=(taskset --cpu-list "${process_status[38]}" chrt --batch 0 "${emulator[@]}")
    fi
    timeout "${timeout_seconds:-120}" "${emulator[@]}" "$1/$2" "${@:3}" </dev/null
}

check_scenario_output() {
    run_emulated "$1" "$2" | diff "$output_directory/expected" -
}

test_hosted() {
    ctest --test-dir "$1" -j"$cpu_count" --output-on-failure --no-tests=error --timeout 300 | grep -vE '^ +Start|Passed'
}

# Inline switches from clang, and with other instruction sets, must work with the library that gcc built.
test_other_compilers() {
    local cross_gcc cross_clang compilers compiler words level
    cross_gcc=$(tools/target-tool.sh "$2" gcc)
    cross_clang=$(tools/target-tool.sh "$2" clang)
    case $2 in
    armhf) compilers=("$cross_clang"{," -mthumb -mfpu=neon"} "$cross_gcc -marm -mfpu=neon") ;;
    riscv64)
        compilers=("$cross_clang -DTEST_RISCV_VECTOR" {"$cross_clang","$cross_gcc"}" -DTEST_RISCV_VECTOR -march=rv64gcv")
        local -x QEMU_CPU=rv64,v=true,vext_spec=v1.0
        ;;
    *) compilers=("$cross_clang") ;;
    esac
    for compiler in "${compilers[@]}"; do
        for level in -O0 -O2; do
            echo "$compiler $level"
            read -ra words <<<"$compiler $level -std=gnu23 -D_GNU_SOURCE -Iinclude -Iexamples/firmware/boards -Itests/support"
            "${words[@]}" tests/ports/{scenarios/*,linux}.c examples/firmware/boards/printf.c "$1/libweft.a" -o "$1/mixed"
            check_scenario_output "$1" mixed
            "${words[@]}" tests/context/registers.c "$1"/{tests/libharness,libweft}.a -o "$1/mixed"
            run_emulated "$1" mixed switch_preserves_every_register_class
        done
    done
}

# Usage: expect_failure DIRECTORY PROGRAM TEXT
expect_failure() {
    local output
    if output=$(run_emulated "$1" "$2") || [[ $output != *"$3"* ]]; then
        fail "$2 should have failed with \"$3\", but printed: $output"
    fi
}

test_firmware() {
    run_emulated "$1" tests/ports/interrupts
    run_emulated "$1" tests/ports/limits
    run_emulated "$1" examples/firmware/sensor | tee "$1/sensor.txt"
    [ "$(grep -cE '^mean (122|138|154|170|186)$|silent; 0 samples' "$1/sensor.txt")" = 6 ] ||
        fail "the sensor example's output in $1/sensor.txt lacks the expected means or drop count"
    if [[ $2 = cortex-m@(33|55) ]]; then
        expect_failure "$1" tests/ports/overflow "fault 100000" # the status bit for the limit register
        expect_failure "$1" tests/ports/overflow_on_psp "fault 100000"
    else
        expect_failure "$1" tests/ports/overflow 'stack overflow: raise stack_size, in fiber "overflowing"'
    fi
    [ ! -e "$1/tests/ports/idf" ] || run_emulated "$1" tests/ports/idf/idf
}

# Each line is a file, a sed script that breaks it, the program that must then fail, and for
# programs other than the scenarios, what it must print.
list_faults() {
    local detail=include/weft/detail
    if [ "$1" = xtensa-windowed ]; then
        echo 'src/arch/xtensa/cpu.h|s/context->sp = sp;/context->sp = sp + 1;/|scenarios'
        echo 'src/arch/xtensa/windowed.S|/^    spill_windows/d|scenarios'
    else
        echo 'src/arch/link_frame.h|s/\*(uintptr_t \*)context->sp =/((uintptr_t *)context->sp)[1] =/|scenarios'
    fi
    case $1 in
    aarch64) echo "$detail/arch_aarch64.h"'|s/"x24",//|scenarios' ;;
    riscv64 | rv32*) echo "$detail/arch_riscv.h"'|s/"s5",//|scenarios' ;;
    armhf | cortex-m*) echo "$detail/arch_arm.h"'|s/"r8",//|scenarios' ;;
    xtensa-call0) echo "$detail/arch_xtensa.h"'|s/"a13",//|scenarios' ;;
    esac
    case $1 in
    aarch64) echo "$detail/arch_aarch64.h"'|s/"v9",//|scenarios' ;;
    riscv64 | rv32imafc) echo "$detail/arch_riscv.h"'|s/r "9",//|scenarios' ;;
    armhf | cortex-m4f | cortex-m33 | cortex-m55) echo "$detail/arch_arm.h"'|s/"d9",//|scenarios' ;;
    esac
    is_hosted "$1" || echo 'src/sched/single_thread/single_scheduler.c|s/^        weft_board_idle/weft_board_unmask(saved_mask); weft_board_mask(); &/|interrupts|failed'
    [ "$1" != cortex-m55 ] || echo 'src/arch/arm/start.S|s/#0x70000/#0/|limits|fault'
}

# Files in DIRECTORY/overlay override the real ones, in the include path and at link time. So
# only the program and the code that makes contexts need compiling. Usage: build_with_overlay DIRECTORY PROGRAM
build_with_overlay() {
    local overlay=$1/overlay compiler link_arguments sources
    read -ra compiler <"$1/tests/ports/compiler"
    read -ra link_arguments <"$1/tests/ports/link-arguments"
    mapfile -t sources < <(find "$overlay" -name '*.[cS]')
    if [ "$2" = scenarios ]; then
        sources+=(tests/ports/scenarios/*.c src/context/context.c)
        ! is_hosted "$(basename "${1%-O?}")" || sources+=(src/context/hosted/bare_context.c)
    else
        sources+=("tests/ports/firmware/$2.c" tests/ports/scenarios/support.c)
    fi
    "${compiler[@]}" -O2 -I{"$overlay",.}/{include,src} -Iexamples/firmware/boards "${sources[@]}" \
        "${link_arguments[@]}" -o "$overlay/program"
}

# Usage: test_faults DIRECTORY MACHINE
test_faults() {
    local overlay=$1/overlay file script program expected_text
    rm -rf "$overlay"
    mkdir "$overlay"
    build_with_overlay "$1" scenarios
    check_scenario_output "$1" overlay/program || fail "the scenarios fail with no fault injected"
    while IFS='|' read -r file script program expected_text; do
        echo "injecting $script in $file"
        mkdir -p "$overlay/$(dirname "$file")"
        sed "$script" "$file" >"$overlay/$file"
        ! cmp -s "$file" "$overlay/$file" || fail "the sed script $script did not change $file"
        build_with_overlay "$1" "$program"
        if [ "$program" = scenarios ]; then
            ! timeout_seconds=5 check_scenario_output "$1" overlay/program >/dev/null || fail "the scenarios did not detect the fault in $file"
        else
            expect_failure "$1" overlay/program "$expected_text"
        fi
        rm "$overlay/$file"
    done < <(list_faults "$2")
}

# Prints the total size of the library's matching sections, from the linker map.
# Usage: sum_section_sizes DIRECTORY NAME_PATTERN
sum_section_sizes() {
    local size total=0
    for size in $(sed -n '/^Linker script and memory map/,$p' "$1/tests/ports/smallest.map" |
        grep -Pzo "\n \.($2)\S*\s+0x\w+\s+\K0x\w+(?= \S*libweft\.a)" | tr '\0' ' '); do
        total=$((total + size))
    done
    echo "$total"
}

print_measurements() {
    local code_size yield_instructions
    code_size=$(sum_section_sizes "$1" 'text|literal')
    yield_instructions=$(run_emulated "$1" tests/ports/smallest)
    printf '%s B of code, %s B of constants, %s B of static RAM, %s B of stack, %s instructions a yield' \
        "$code_size" "$(sum_section_sizes "$1" 's?rodata')" "$(sum_section_sizes "$1" 's?data|s?bss')" \
        "$(run_emulated "$1" tests/ports/limits | sed -n 's/^minimum stack: //p')" "$yield_instructions"
    [ "$2" != rv32imc ] || { [ "$code_size" -le 6144 ] && [ "${yield_instructions/./}" -le 400 ]; } ||
        fail "$code_size B of code and $yield_instructions instructions a yield; the limits are 6,144 and 40" >&2
}

# Everything but the hosted suite. Usage: test_machine MACHINE LEVEL
test_machine() {
    local directory=$output_directory/$1$2
    build_machine "$directory" "$1" "$2"
    check_scenario_output "$directory" tests/ports/scenarios
    is_hosted "$1" || test_firmware "$directory" "$1"
    if [ "$2" = -O2 ]; then
        test_faults "$directory" "$1"
        ! is_hosted "$1" || test_other_compilers "$directory" "$1"
    elif [ "$2" = -Os ] && ! is_hosted "$1"; then
        print_measurements "$directory" "$1" >"$directory.measurements"
    fi
}

# Runs COMMAND in the background, and creates NAME.failed unless it succeeds. It is not a condition,
# since `set -e` would then have no effect in it. Usage: start_job NAME COMMAND...
start_job() {
    (
        touch "$output_directory/$1.failed"
        "${@:2}"
        rm "$output_directory/$1.failed"
    ) >>"$output_directory/$1.log" 2>&1 </dev/null &
}

targets=("$@")
[ $# -gt 0 ] || targets=(aarch64 riscv64 armhf rv32imafc rv32imc cortex-m xtensa-call0 xtensa-windowed)
tools/need-target.sh "${targets[@]}"
tools/need.sh libc6-dev clang-22 python3
read -ra machines <<<"$(sed -E 's/cortex-m( |$)/cortex-m3 cortex-m4f cortex-m33 cortex-m55 /' <<<"${targets[*]}")"
jobs_per_build=$((cpu_count / (${#machines[@]} * ${#levels[@]}) + 1))

mkdir -p "$output_directory"
rm -f "$output_directory"/*.{log,failed,measurements}
cmake -S . -B "$output_directory/native" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DWEFT_{SANITIZER_LIBRARIES,GROWABLE,EXAMPLES,HOOKS,TLS,URING}=OFF >/dev/null
cmake --build "$output_directory/native" --target scenarios >/dev/null
"$output_directory/native/tests/ports/scenarios" >"$output_directory/expected"

for machine in "${machines[@]}"; do
    for level in $(list_levels "$machine"); do
        while (($(jobs -rp | wc -l) >= cpu_count)); do
            wait -n || true # the job's .failed file reports it
        done
        start_job "$machine$level" test_machine "$machine" "$level"
    done
done
wait

# Some of the suite's tests need every CPU, so the suites run last, one at a time.
for machine in "${machines[@]}"; do
    for level in $(list_levels "$machine"); do
        if is_hosted "$machine" && [ ! -e "$output_directory/$machine$level.failed" ]; then
            start_job "$machine$level" test_hosted "$output_directory/$machine$level"
            wait
        fi
    done
done

status=0
for machine in "${machines[@]}"; do
    has_passed=true
    for level in $(list_levels "$machine"); do
        [ -e "$output_directory/$machine$level.failed" ] || continue
        tail -n 60 "$output_directory/$machine$level.log"
        echo "$machine $level: FAILED; see build/cross/$machine$level.log"
        has_passed=false
        status=1
    done
    if $has_passed; then
        fault_count=$(grep -c '^injecting' "$output_directory/$machine-O2.log")
        echo "$machine: passed at $(list_levels "$machine"), and caught $fault_count injected faults"
    fi
done
for machine in "${machines[@]}"; do
    [ ! -s "$output_directory/$machine-Os.measurements" ] || echo "  $machine at -Os: $(cat "$output_directory/$machine-Os.measurements")"
done
[ $status = 0 ]
