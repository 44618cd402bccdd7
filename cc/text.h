/* Strings, string lists and files. weft-cc is short-lived, so it frees nothing, and it exits on any
 * failure in these functions. */
#ifndef WEFT_CC_TEXT_H
#define WEFT_CC_TEXT_H

#include <stddef.h>
#include <string.h>

/* `items` is null-terminated unless the list is empty. */
typedef struct {
    const char **items;
    size_t count;
} string_list;

/* Prints the message and exits with status 1. */
[[noreturn, gnu::format(printf, 1, 2)]] void die(const char *format, ...);

void *allocate_zeroed(size_t size);
void *resize_array(void *array, size_t count, size_t element_size);
[[gnu::format(printf, 1, 2)]] char *format_string(const char *format, ...);
char *copy_prefix(const char *text, size_t length);

void append_string(string_list *list, const char *text);
void append_all(string_list *list, string_list source);

/* Appends the non-empty substrings of `text` that any of the `separators` delimit. */
void append_split(string_list *list, const char *text, const char *separators);

/* The copy shares its strings with `list`. */
[[nodiscard]] string_list copy_list(string_list list);

/* Returns a copy of `command`, followed by the space-separated `flags`, which may be null. */
[[nodiscard]] string_list append_flags(string_list command, const char *flags);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

/* `patterns` is a space-separated list of fnmatch patterns. Null matches nothing. */
bool matches_any(const char *text, const char *patterns);

const char *get_base_name(const char *path);
bool is_pipe(const char *path);

/* Returns null if `path` cannot be read. */
char *read_file(const char *path);

/* The path "-" is standard output. */
void write_lines(const char *path, string_list lines);

#endif
