/* The library's list types, which operations and locks embed. */
#ifndef WEFT_DETAIL_LINK_H
#define WEFT_DETAIL_LINK_H

typedef struct weft_link {
    struct weft_link *next, *prev;
} weft_link;

typedef struct weft_list {
    weft_link *first;
} weft_list;

#endif
