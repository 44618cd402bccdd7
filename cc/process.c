#include "process.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char *temporary_directory;
static volatile sig_atomic_t received_signal;

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

/* Removes the temporary directory, then re-raises the signal that caused the exit, if any. */
static void handle_exit(void)
{
    nftw(temporary_directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (received_signal) {
        signal(received_signal, SIG_DFL);
        raise(received_signal);
    }
}

static void record_signal(int signal_number)
{
    received_signal = signal_number;
}

static void install_signal_handlers(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++) {
        if (signal(signals[i], SIG_IGN) != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = record_signal}, nullptr);
    }
}

/* Like gcc, falls back to the system's directories if TMPDIR is unusable. */
static char *create_temporary_directory(void)
{
    const char *parents[] = {getenv("TMPDIR") ?: "", "/tmp", "/var/tmp"};
    for (size_t i = 0; i < sizeof parents / sizeof parents[0]; i++) {
        char *path = format_string("%s/weft-cc-XXXXXX", parents[i]);
        if (*parents[i] && mkdtemp(path))
            return path;
    }
    err(1, "cannot create a directory in TMPDIR (\"%s\"), /tmp or /var/tmp", parents[0]);
}

const char *get_temporary_directory(void)
{
    if (!temporary_directory) {
        temporary_directory = create_temporary_directory();
        atexit(handle_exit);
        install_signal_handlers();
    }
    return temporary_directory;
}

char *make_temporary_path(const char *name)
{
    static unsigned file_count;
    return format_string("%s/%u-%s", get_temporary_directory(), file_count++, name);
}

char *read_required_file(const char *path)
{
    char *text = read_file(path);
    if (!text)
        err(1, "cannot read %s", path);
    return text;
}

const char *resolve_path(const char *path)
{
    const char *resolved = realpath(path, nullptr);
    if (!resolved)
        err(1, "cannot resolve %s", path);
    return resolved;
}

/* Returns an equivalent command that uses a response file, for when exec fails with E2BIG. */
static string_list move_arguments_to_file(string_list command)
{
    string_list escaped = {};
    for (size_t i = 1; i < command.count; i++) {
        char *word = allocate_zeroed(2 * strlen(command.items[i]) + 1);
        append_string(&escaped, word);
        for (const char *source = command.items[i]; *source; source++) {
            *word++ = '\\';
            *word++ = *source;
        }
    }
    const char *path = make_temporary_path("arguments");
    write_lines(path, escaped);
    string_list short_command = {};
    append_string(&short_command, command.items[0]);
    append_string(&short_command, format_string("@%s", path));
    return short_command;
}

static char **build_environment(string_list overrides)
{
    string_list environment = copy_list(overrides);
    for (char **entry = environ; *entry; entry++) {
        bool is_overridden = false;
        for (size_t i = 0; i < overrides.count; i++)
            is_overridden |= strncmp(*entry, overrides.items[i], strcspn(*entry, "=") + 1) == 0;
        if (!is_overridden)
            append_string(&environment, *entry);
    }
    return (char **)environment.items;
}

int run_command(string_list command, run_options options)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (options.input)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, options.input, O_RDONLY, 0);
    if (options.output) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, options.output,
                                         O_WRONLY | O_CREAT, 0600);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    }
    char **environment = build_environment(options.environment);
    get_temporary_directory(); /* installs the handlers that forward signals to the child */
    pid_t child;
    errno = posix_spawnp(&child, command.items[0], &actions, nullptr, (char **)command.items,
                         environment);
    if (errno == E2BIG) {
        command = move_arguments_to_file(command);
        errno = posix_spawnp(&child, command.items[0], &actions, nullptr, (char **)command.items,
                             environment);
    }
    if (errno)
        err(127, "cannot run %s", command.items[0]);
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            err(1, "cannot wait for %s", command.items[0]);
        kill(child, received_signal);
    }
    if (received_signal)
        exit(1);
    if (WIFSIGNALED(status))
        warnx("%s was terminated by signal %d", command.items[0], WTERMSIG(status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
