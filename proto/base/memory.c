#include "proto/base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum {
    RED_ZONE = 8
};
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
enum {
    RED_ZONE = 0
};
#endif

enum {
    FIRST_BLOCK_BYTES = 2048,
    LARGEST_BLOCK_BYTES = 64 * 1024,
    /* But a huge arena takes blocks that malloc() maps by themselves. It gives other pages back to
     * the system under a lock, which for a gigabyte stops the other threads too. */
    HUGE_ARENA_BYTES = 16 * 1024 * 1024,
    HUGE_BLOCK_BYTES = 8 * 1024 * 1024,
};

struct arena_block {
    struct arena_block *older;
    size_t used, size;
    unsigned char data[];
};

static _Thread_local size_t allocated_bytes, bytes_at_pause, pauses;

static _Noreturn void out_of_memory(void)
{
    fputs("benchd: out of memory\n", stderr);
    abort();
}

static size_t product(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    return bytes;
}

void *memory_new(size_t count, size_t size)
{
    size_t bytes = product(count, size);
    allocated_bytes += bytes;
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        out_of_memory();
    return memory;
}

void *memory_resize(void *old, size_t count, size_t size)
{
    size_t bytes = product(count, size);
    allocated_bytes += bytes;
    void *memory = realloc(old, bytes ? bytes : 1);
    if (!memory)
        out_of_memory();
    return memory;
}

size_t memory_allocated(void)
{
    return pauses ? bytes_at_pause : allocated_bytes;
}

void memory_count_pause(void)
{
    if (pauses++ == 0)
        bytes_at_pause = allocated_bytes;
}

void memory_count_resume(void)
{
    if (--pauses == 0)
        allocated_bytes = bytes_at_pause;
}

char *memory_text(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(memory_resize(NULL, size, 1), text, size);
}

static struct arena_block *add_block(struct arena *arena, size_t needed)
{
    struct arena_block *newest = arena->blocks;
    size_t size = newest ? newest->size * 2 : FIRST_BLOCK_BYTES;
    if (size > LARGEST_BLOCK_BYTES)
        size = LARGEST_BLOCK_BYTES;
    if (arena->total >= HUGE_ARENA_BYTES)
        size = HUGE_BLOCK_BYTES;
    bool outsized = needed > size / 2;
    if (outsized)
        size = needed;

    struct arena_block *block = memory_resize(NULL, 1, sizeof *block + size);
    block->used = 0;
    block->size = size;
    ASAN_POISON_MEMORY_REGION(block->data, size);
    /* An outsized block goes behind the newest, whose free space stays in use. */
    struct arena_block **link = outsized && newest ? &newest->older : &arena->blocks;
    block->older = *link;
    *link = block;
    return block;
}

static void *take(struct arena *arena, size_t bytes)
{
    size_t padded = ((bytes + 7) & ~(size_t)7) + RED_ZONE;
    struct arena_block *block = arena->blocks;
    if (!block || block->size - block->used < padded)
        block = add_block(arena, padded);
    void *memory = block->data + block->used;
    block->used += padded;
    arena->total += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *arena_new(struct arena *arena, size_t count, size_t size)
{
    size_t bytes = product(count, size);
    return memset(take(arena, bytes), 0, bytes);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = take(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_text_n(struct arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = take(arena, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

static void free_blocks(struct arena_block *block)
{
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept || kept->size > LARGEST_BLOCK_BYTES) {
        arena_free(arena);
        return;
    }
    free_blocks(kept->older);
    kept->older = NULL;
    kept->used = 0;
    ASAN_POISON_MEMORY_REGION(kept->data, kept->size);
    arena->total = 0;
}

void arena_free(struct arena *arena)
{
    free_blocks(arena->blocks);
    *arena = (struct arena){0};
}

void *array_make_room(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count >= *capacity) {
        *capacity = count < 4 ? 8 : count * 2;
        if (arena) {
            void *larger = take(arena, product(*capacity, size));
            items = count ? memcpy(larger, items, count * size) : larger;
        } else {
            items = memory_resize(items, *capacity, size);
        }
    }
    memset((char *)items + count * size, 0, size);
    return items;
}

void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
