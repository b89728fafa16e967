/* Allocation. Running out of memory ends the process: every input has a limit, and nothing is
 * acknowledged before it is on disk. */
#pragma once

#include "proto/base/error.h"

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed. Release with free(). */
void *memory_new(size_t count, size_t size) NEVER_NULL;
void *memory_resize(void *old, size_t count, size_t size) NEVER_NULL;
char *memory_text(const char *text) NEVER_NULL;
/* The bytes that this thread has asked for so far, whether or not it has released them. */
size_t memory_allocated(void);
/* That count stands still between these two calls, which nest. */
void memory_count_pause(void);
void memory_count_resume(void);

/* Many allocations, released together. A zeroed arena is ready for use. */
struct arena {
    struct arena_block *blocks;
    size_t total; /* bytes handed out */
};

/* Zeroed, and aligned to 8 bytes. */
void *arena_new(struct arena *, size_t count, size_t size) NEVER_NULL;
void *arena_copy(struct arena *, const void *data, size_t size) NEVER_NULL;
/* Returns NULL for NULL. */
char *arena_text(struct arena *, const char *text);
char *arena_text_n(struct arena *, const char *text, size_t length) NEVER_NULL;
char *arena_printf(struct arena *, const char *format, ...) PRINTF_LIKE(2) NEVER_NULL;
/* Forgets every allocation and keeps one block for the next. */
void arena_reset(struct arena *);
void arena_free(struct arena *);

/* A growing array. A zeroed one is empty. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Both return a pointer to a new zeroed last element, and may move the earlier ones. An array
 * grown with array_push() is released with free(array.items). */
#define array_push(array) arena_push(NULL, array)
#define arena_push(arena, array)                                                                   \
    ((array)->items = array_make_room(arena, (array)->items, (array)->count, &(array)->capacity,   \
                                      sizeof *(array)->items),                                     \
     &(array)->items[(array)->count++])

void *array_make_room(struct arena *, void *items, size_t count, size_t *capacity,
                      size_t size) NEVER_NULL;

/* qsort() that accepts an empty array with no storage. */
void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
