/* Calls outside the contract in os.h, for other Linux-specific code and for tests. */
#ifndef WEFT_OS_LINUX_LINUX_H
#define WEFT_OS_LINUX_LINUX_H

#include "os/os.h"

#include <signal.h>

/* Reads at most `size` - 1 bytes from the start of a file into the string `text`, without
 * allocating. Returns false if the file is unreadable or empty. */
bool weft_linux_read_text_file(const char *path, char *text, size_t size);

/* Returns the number at `index`, from 0, in a small file, or 0 if there is none. Returns `fallback`
 * if the file is unreadable or empty. */
long weft_linux_read_number(const char *directory, const char *file_name, int index, long fallback);

/* The CPU quota, in CPUs rounded up, of the cgroups that the file `membership_path` lists, or 0 if
 * they have none. The cgroup file systems are mounted at `mount_directory`. */
unsigned weft_linux_read_cpu_quota(const char *membership_path, const char *mount_directory);

bool weft_linux_has_cpu(const weft_os_cpu_set *cpus, unsigned cpu);

/* weft_os_read_cpu_topology, from a `directory` that has the layout of /sys/devices/system/cpu. */
void weft_linux_read_cpu_topology(const char *directory, const weft_os_cpu_set *cpus,
                                  weft_os_cpu_topology *out);

/* Between these, a bound thread has the affinity that its new threads must inherit. */
void weft_linux_suspend_binding(void);
void weft_linux_resume_binding(void);

/* Marks the runtime's own futex calls, which libweft-hooks passes straight to the kernel. */
constexpr unsigned WEFT_FUTEX_BITSET = 0x77656674;

/* Converts `deadline`, a time of weft_os_get_time, to CLOCK_MONOTONIC. */
int64_t weft_linux_get_real_deadline(int64_t deadline);

/* Large, because the program's handlers run there too. Untouched pages are not resident. */
#define WEFT_SIGNAL_STACK_SIZE ((size_t)256 << 10)

/* The system's sigaltstack, even where libweft-growable interposes that function. */
int weft_linux_sigaltstack(const stack_t *stack, stack_t *old_stack);

/* Gives the calling thread an alternate signal stack that is freed when it exits. Returns 0, or -1
 * and sets errno. */
int weft_linux_install_signal_stack(void);

/* Whether weft_os_install_fault_handler has succeeded on the calling thread. */
bool weft_linux_has_fault_handler(void);

#endif
