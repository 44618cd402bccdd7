/* The kernel confines path resolution to the root, symbolic links included. Opening and reading a
 * small file costs several system calls, so each worker caches small files, and validates an entry
 * with one fstatat call each time that it is served. */
#define _POSIX_C_SOURCE 200809L
#include "site.h"

#include <fcntl.h>
#include <http_parser.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>

enum { CACHE_SLOT_COUNT = 256 };

typedef struct {
    struct stat metadata;
    bool is_reusable;
    const char *content_type;
    const char *path;
    char contents[]; /* followed by the path */
} cache_entry;

static weft_io *root;
static cache_entry *(*worker_caches)[CACHE_SLOT_COUNT];

int site_open(const char *directory)
{
    if (!(worker_caches = calloc(WEFT_WORKERS_MAX, sizeof *worker_caches)))
        return -ENOMEM;
    return weft_open(&root, directory, O_RDONLY | O_DIRECTORY, 0);
}

static const char *get_content_type(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".htm", "text/html; charset=utf-8"},
        {".txt", "text/plain; charset=utf-8"},
        {".md", "text/plain; charset=utf-8"},
        {".css", "text/css"},
        {".js", "text/javascript"},
        {".json", "application/json"},
        {".wasm", "application/wasm"},
        {".pdf", "application/pdf"},
        {".svg", "image/svg+xml"},
        {".png", "image/png"},
        {".jpg", "image/jpeg"},
        {".jpeg", "image/jpeg"},
        {".gif", "image/gif"},
    };
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < sizeof types / sizeof types[0]; i++) {
        if (strcasecmp(extension, types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}

static cache_entry **get_cache_slot(const char *path)
{
    unsigned hash = 0;
    while (*path)
        hash = hash * 31 + (unsigned char)*path++;
    return &worker_caches[weft_worker_id()][hash % CACHE_SLOT_COUNT];
}

static bool is_entry_valid(const cache_entry *entry, const char *path)
{
    struct stat current;
    return entry && entry->is_reusable && strcmp(entry->path, path) == 0 &&
           fstatat(weft_fd(root), path, &current, 0) == 0 &&
           current.st_dev == entry->metadata.st_dev && current.st_ino == entry->metadata.st_ino &&
           current.st_ctim.tv_sec == entry->metadata.st_ctim.tv_sec &&
           current.st_ctim.tv_nsec == entry->metadata.st_ctim.tv_nsec;
}

/* Timestamps are coarse, so a file that has just changed could change again with the same ctime.
 * The entry of such a file is not reusable. */
static const cache_entry *cache_file(weft_io *file, const char *path, const struct stat *metadata)
{
    size_t size = (size_t)metadata->st_size;
    cache_entry *entry = malloc(sizeof *entry + size + strlen(path) + 1);
    bool is_reusable = time(nullptr) - metadata->st_ctime > 1;
    if (!entry || weft_pread(file, entry->contents, size, 0) != metadata->st_size) {
        free(entry);
        return nullptr;
    }
    entry->metadata = *metadata;
    entry->is_reusable = is_reusable;
    entry->content_type = get_content_type(path);
    entry->path = memcpy(entry->contents + size, path, strlen(path) + 1);
    cache_entry **slot = get_cache_slot(path);
    free(*slot);
    return *slot = entry;
}

static int error_to_http_status(int error)
{
    switch (-error) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ELOOP:
    case ENXIO:
    case EXDEV:
        return HTTP_STATUS_NOT_FOUND;
    case EACCES:
    case EPERM:
        return HTTP_STATUS_FORBIDDEN;
    default:
        return HTTP_STATUS_SERVICE_UNAVAILABLE;
    }
}

static int serve_from_cache(const cache_entry *entry, resource *result)
{
    *result = (resource){entry->content_type, entry->metadata.st_size, entry->contents, nullptr};
    return HTTP_STATUS_OK;
}

int site_find(char *path, resource *result)
{
    size_t length = strlen(path);
    bool is_index_request = !length || path[length - 1] == '/';
    if (is_index_request)
        memcpy(path + length, "index.html", sizeof "index.html");
    const cache_entry *entry = *get_cache_slot(path);
    if (is_entry_valid(entry, path))
        return serve_from_cache(entry, result);

    weft_io *file;
    struct stat metadata = {0};
    int error = weft_open_beneath(&file, root, path, O_RDONLY, 0);
    if (error)
        return error_to_http_status(error);
    fstat(weft_fd(file), &metadata);
    if (!S_ISREG(metadata.st_mode)) {
        weft_close(file);
        return S_ISDIR(metadata.st_mode) && !is_index_request ? HTTP_STATUS_MOVED_PERMANENTLY
                                                              : HTTP_STATUS_NOT_FOUND;
    }
    if (metadata.st_size > SMALL_FILE_MAX || !(entry = cache_file(file, path, &metadata))) {
        *result = (resource){get_content_type(path), metadata.st_size, nullptr, file};
        return HTTP_STATUS_OK;
    }
    /* This does not block for a read-only file with no other user, so `entry` stays valid. */
    weft_close(file);
    return serve_from_cache(entry, result);
}
