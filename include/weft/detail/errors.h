/* For a toolchain with no C library: the errors that the portable layers use, with newlib's
 * numbers. */
#ifndef WEFT_DETAIL_ERRORS_H
#define WEFT_DETAIL_ERRORS_H

#define EPERM 1
#define EIO 5
#define EAGAIN 11
#define ENOMEM 12
#define EBUSY 16
#define EINVAL 22
#define EPIPE 32
#define EDEADLK 45
#define ETIMEDOUT 116
#define ENOTSUP 134
#define EOVERFLOW 139
#define ECANCELED 140

#endif
