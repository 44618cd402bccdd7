#include "text.h"

#include <err.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    verrx(1, format, arguments);
}

static void *check_allocation(void *memory)
{
    if (!memory)
        die("out of memory");
    return memory;
}

void *allocate_zeroed(size_t size)
{
    return check_allocation(calloc(1, size));
}

void *resize_array(void *array, size_t count, size_t element_size)
{
    return check_allocation(reallocarray(array, count, element_size));
}

char *format_string(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return check_allocation(length < 0 ? nullptr : text);
}

char *copy_prefix(const char *text, size_t length)
{
    return check_allocation(strndup(text, length));
}

void append_string(string_list *list, const char *text)
{
    /* The capacity is implicit: the array grows when `count` is zero or a power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = resize_array(list->items, 2 * list->count + 2, sizeof(char *));
    list->items[list->count++] = text;
    list->items[list->count] = nullptr;
}

void append_all(string_list *list, string_list source)
{
    for (size_t i = 0; i < source.count; i++)
        append_string(list, source.items[i]);
}

void append_split(string_list *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        append_string(list, copy_prefix(text, length));
        text += length;
    }
}

string_list copy_list(string_list list)
{
    string_list copy = {};
    append_all(&copy, list);
    return copy;
}

string_list append_flags(string_list command, const char *flags)
{
    string_list copy = copy_list(command);
    append_split(&copy, flags ?: "", " ");
    return copy;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool matches_any(const char *text, const char *patterns)
{
    while (patterns && *patterns) {
        size_t length = strcspn(patterns, " ");
        if (*patterns == *text || strchr("*?[", *patterns)) {
            char pattern[length + 1];
            *(char *)mempcpy(pattern, patterns, length) = '\0';
            if (fnmatch(pattern, text, 0) == 0)
                return true;
        }
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

const char *get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_pipe(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return nullptr;
    char *text;
    size_t size;
    FILE *copy = check_allocation(open_memstream(&text, &size));
    for (int byte; (byte = getc_unlocked(file)) != EOF;)
        putc_unlocked(byte ? byte : ' ', copy); /* clang can put a null byte in a comment */
    bool has_failed = ferror(file);
    fclose(file);
    return fclose(copy) == 0 && !has_failed ? text : nullptr;
}

void write_lines(const char *path, string_list lines)
{
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    for (size_t i = 0; file && i < lines.count; i++)
        fprintf(file, "%s\n", lines.items[i]);
    if (!file || ferror(file) || (file == stdout ? fflush(file) : fclose(file)) != 0)
        err(1, "cannot write %s", path);
}
