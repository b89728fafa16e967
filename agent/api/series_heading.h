/* Writes the members "labels" and "name" of many series. They are made of few different labels, so
 * each of those is spelled once. */
#pragma once

#include "proto/label_numbers.h"

/* Zero it, and set the first two. It is for one thread and one syntax. */
struct heading_writer {
    const char *const *keys; /* these two as for display_series(); no key comes twice */
    const char *fallback;

    size_t series; /* written so far */
    struct label_numbers numbers;
    ARRAY(struct spelled_label) spelled; /* by number */
    struct buffer spellings, name;
    ARRAY(struct spelled_label) latest; /* a series has most labels of the one before */
    size_t latest_bytes;                /* of all their spellings */
    ARRAY(size_t) named;                /* the positions of those that make up the name */
};

/* Labels are known by their addresses, so they must outlive the writer. */
void heading_emit(struct heading_writer *, struct emitter *, const struct labels *);
void heading_writer_free(struct heading_writer *);
