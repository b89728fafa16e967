#include "agent/analysis/key_sort.h"

#include "proto/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
};

/* Deals them out by each digit in which they differ, from the lowest up. */
void key_sort(struct sort_key *keys, size_t count)
{
    uint64_t differences = 0;
    for (size_t i = 1; i < count; i++)
        differences |= keys[i].key ^ keys[0].key;
    if (!differences)
        return;
    struct sort_key *room = memory_resize(NULL, count, sizeof *room), *from = keys, *to = room;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differences >> shift) % DIGITS == 0)
            continue;
        size_t next[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[(from[i].key >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
        to = from;
        from = from == keys ? room : keys;
    }
    if (from == room)
        memcpy(keys, room, count * sizeof *keys);
    free(room);
}
