/* Counts the lines under a directory, with a fiber for each directory and file.
 * Like `find DIRECTORY -type f -exec cat {} + | wc -l`, it follows no symbolic link below it. */
#define _POSIX_C_SOURCE 200809L
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/weft.h>

typedef struct entry {
    struct entry *next;
    weft_fiber *fiber;
    bool is_root;
    long line_count, file_count, error_count;
    char path[];
} entry;

static void report_error(entry *failed_entry, int error)
{
    fprintf(stderr, "count_lines: %s: %s\n", failed_entry->path, strerror(error));
    failed_entry->error_count++;
}

static entry *new_entry(const char *directory, const char *name)
{
    size_t size = strlen(directory) + strlen(name) + 2;
    entry *created = calloc(1, sizeof *created + size);
    if (created)
        snprintf(created->path, size, "%s%s%s", directory, *directory ? "/" : "", name);
    return created;
}

static void count_file(entry *file)
{
    char buffer[32 << 10];
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    ssize_t size = -1;
    while (fd >= 0 && (size = read(fd, buffer, sizeof buffer)) > 0) {
        for (char *cursor = buffer;
             (cursor = memchr(cursor, '\n', (size_t)(buffer + size - cursor))); cursor++)
            file->line_count++;
    }
    if (size < 0)
        report_error(file, errno);
    if (fd >= 0)
        close(fd);
    file->file_count = 1;
}

static void *count_entry(void *arg);

/* Returns the list of children. The directory is closed before any join, so a deep tree cannot
 * exhaust the file descriptors. */
static entry *spawn_children(entry *directory)
{
    entry *children = nullptr;
    DIR *stream = opendir(directory->path);
    if (!stream) {
        report_error(directory, errno);
        return nullptr;
    }
    for (const struct dirent *item; (item = readdir(stream));) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        entry *child = new_entry(directory->path, item->d_name);
        int error = child ? weft_spawn(&child->fiber, count_entry, child) : -ENOMEM;
        if (error) {
            report_error(directory, -error);
            free(child);
            break;
        }
        child->next = children;
        children = child;
    }
    closedir(stream);
    return children;
}

static void count_directory(entry *directory)
{
    for (entry *child = spawn_children(directory), *next; child; child = next) {
        weft_join(child->fiber, nullptr);
        directory->line_count += child->line_count;
        directory->file_count += child->file_count;
        directory->error_count += child->error_count;
        next = child->next;
        free(child);
    }
}

static void *count_entry(void *arg)
{
    entry *self = arg;
    struct stat metadata;
    if ((self->is_root ? stat : lstat)(self->path, &metadata) != 0)
        report_error(self, errno);
    else if (S_ISDIR(metadata.st_mode))
        count_directory(self);
    else if (S_ISREG(metadata.st_mode))
        count_file(self);
    return nullptr;
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        fprintf(stderr, "usage: count_lines [DIRECTORY]\n");
        return 2;
    }
    entry *root = new_entry("", argc > 1 ? argv[1] : "/usr/include");
    if (!root)
        return 1;
    root->is_root = true;
    int64_t start = weft_now();
    int error = weft_run(nullptr, count_entry, root, nullptr);
    if (error)
        report_error(root, -error);
    printf("%ld lines in %ld files under %s, in %.0f ms\n", root->line_count, root->file_count,
           root->path, (double)(weft_now() - start) / WEFT_MS);
    bool has_errors = root->error_count > 0;
    free(root);
    return has_errors;
}
