/* The trace's output: a JSON array of events, to which every worker appends. Viewers do not require
 * the closing bracket, so the trace of a process that was killed is still usable. The child of a
 * fork writes nothing. */
#ifndef WEFT_DEBUG_TRACE_FILE_H
#define WEFT_DEBUG_TRACE_FILE_H

#include <stddef.h>

/* Creates the file and writes its first event, so every later event starts with a comma. */
[[nodiscard]] int weft_trace_file_open(const char *path);

/* From any thread. Discards `events` once the file has reached its size limit or is sealed. */
void weft_trace_file_append(const char *events, size_t size);

/* Makes later appends do nothing. The caller must order it before them with a lock. */
void weft_trace_file_seal(void);

/* Writes the closing bracket. The file must be sealed, with no append in progress. */
void weft_trace_file_finish(void);

#endif
