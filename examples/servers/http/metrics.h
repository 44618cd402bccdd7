/* weft's metrics, in Prometheus's text format. */
#ifndef METRICS_H
#define METRICS_H

#include <stddef.h>

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Returns the metrics of the calling fiber's scheduler and of the thread pools, and stores their
 * length in `*size`. The caller frees the text. Returns a null pointer if memory is exhausted. */
char *metrics_format(size_t *size);

#endif
