# Cross-builds firmware for WEFT_BOARD with the toolchain that tools/need-target.sh installs, and runs
# it under QEMU.
include(${CMAKE_CURRENT_LIST_DIR}/qemu-tools.cmake)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WEFT_BOARD)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(WEFT_BOARD_LIBRARIES -lgcc)

if(WEFT_BOARD MATCHES "^rv32im(afc|c)$")
  set(CMAKE_SYSTEM_PROCESSOR riscv)
  set(WEFT_BOARD_ORIGIN 0x80000000)
  # Naming zicsr, in place of the older specification, would select a 64-bit libgcc.
  set(flags "-march=${WEFT_BOARD} -misa-spec=2.2 -mabi=ilp32")
  set(qemu qemu-system-riscv32 -M virt -bios none -serial chardev:console -cpu rv32,a=off,f=off,d=off)
  if(WEFT_BOARD STREQUAL rv32imafc)
    string(APPEND flags f)
    list(TRANSFORM qemu REPLACE "a=off,f=off," "")
  endif()
elseif(WEFT_BOARD MATCHES "^cortex-m(3|4f|33|55)$")
  set(CMAKE_SYSTEM_PROCESSOR arm)
  set(WEFT_BOARD_ORIGIN 0)
  if(WEFT_BOARD STREQUAL cortex-m3)
    set(flags "-mcpu=cortex-m3")
    set(qemu qemu-system-arm -M mps2-an385)
  elseif(WEFT_BOARD STREQUAL cortex-m4f)
    set(flags "-mcpu=cortex-m4 -mfloat-abi=hard")
    set(qemu qemu-system-arm -M mps2-an386)
  elseif(WEFT_BOARD STREQUAL cortex-m55)
    set(flags "-mcpu=cortex-m55+nomve -mfloat-abi=hard -DBOARD_MPS3")
    set(qemu qemu-system-arm -M mps3-an547)
    list(APPEND WEFT_BOARD_LIBRARIES -Wl,-Tbss=0x21000000) # the memory at 0 is only 512 KiB
  else()
    set(flags "-mcpu=cortex-m33 -mfloat-abi=hard")
    set(qemu qemu-system-arm -M mps2-an505)
    set(WEFT_BOARD_ORIGIN 0x10000000)
  endif()
elseif(WEFT_BOARD MATCHES "^xtensa-(call0|windowed)$")
  set(CMAKE_SYSTEM_PROCESSOR xtensa)
  set(WEFT_BOARD_ORIGIN 0x60000000)
  set(WEFT_BOARD_LIBRARIES -Wl,--no-relax)
  # This toolchain's assembler lacks the windowed instructions, so they are given to it as macros.
  set(flags "-mabi=${CMAKE_MATCH_1} -Wa,${CMAKE_CURRENT_LIST_DIR}/../examples/firmware/boards/windowed.inc")
  string(APPEND flags " -DBOARD_REGISTER_COUNT=32")
  set(qemu qemu-system-xtensa -M sim -cpu de212 -device loader,addr=0x60000400,cpu-num=0)
else()
  message(FATAL_ERROR "There is no board named '${WEFT_BOARD}'; see docs/firmware.md")
endif()

weft_get_target_tool(CMAKE_C_COMPILER ${WEFT_BOARD} gcc)
set(CMAKE_C_FLAGS_INIT "${flags} -ffreestanding")
set(CMAKE_ASM_FLAGS_INIT "${flags}")

# With icount, an instruction takes a nanosecond, runs repeat exactly, and an interrupt can land
# between any two instructions.
set(CMAKE_CROSSCOMPILING_EMULATOR ${qemu} -icount shift=0,sleep=off -nodefaults -display none
  -chardev stdio,id=console,mux=on -semihosting-config enable=on,chardev=console -kernel)
