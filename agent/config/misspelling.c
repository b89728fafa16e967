#include "agent/config/misspelling.h"

#include <string.h>

enum {
    MAX_SPELLING_BYTES = 32,
    MAX_DISTANCE = 2,
};

/* How many characters must be added, removed or replaced to turn one short word into another. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_SPELLING_BYTES], length = strlen(b);
    if (length >= MAX_SPELLING_BYTES)
        return length;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*a != b[j - 1]);
            size_t shifted = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

void misspelling_offer(struct misspelling *misspelling, const char *known)
{
    size_t distance = edit_distance(known, misspelling->typed);
    if (distance > MAX_DISTANCE || distance >= strlen(known) ||
        (misspelling->nearest && distance >= misspelling->distance))
        return;
    misspelling->nearest = known;
    misspelling->distance = distance;
}

const char *misspelling_hint(struct arena *arena, const struct misspelling *misspelling,
                             const char *prefix)
{
    return misspelling->nearest
               ? arena_printf(arena, "; did you mean \"%s%s\"?", prefix, misspelling->nearest)
               : "";
}
