/* Comparing two label sets is slow, and many sets have few different labels. So only those are
 * compared, and the sets are then dealt out by the ranks of their last labels, and so on forwards.
 */
#include "proto/label_numbers.h"

#include "proto/base/text.h"

#include <stdlib.h>

enum {
    FEW_ITEMS = 64
};

struct numbered_label {
    struct label label;
    size_t number;
};

/* The labels at one position of the sets. */
struct label_place {
    struct label_numbers numbers;
    struct label latest;
    uint32_t latest_number;
};

struct label_sorter {
    size_t count, place_count, shortest;
    struct label_place *places;
    size_t *starts;  /* of each set in `ranks`, and the end of the last */
    uint32_t *ranks; /* of every set's labels; their numbers until their place has had its turn */
    uint32_t *order, *next_order, *digits;
};

static int compare_labels(const void *a, const void *b)
{
    struct label x = ((const struct numbered_label *)a)->label,
                 y = ((const struct numbered_label *)b)->label;
    return labels_compare(&(struct labels){&x, 1}, &(struct labels){&y, 1});
}

/* For each number, from `*span` on, which becomes the last rank plus one. Equal labels at different
 * addresses share a rank. */
static uint32_t *rank_labels(const struct label_numbers *numbers, size_t *span)
{
    struct numbered_label *sorted = memory_new(numbers->count, sizeof *sorted);
    for (size_t i = 0; i < numbers->capacity; i++) {
        struct label_slot slot = numbers->slots[i];
        if (slot.label.key)
            sorted[slot.number] = (struct numbered_label){slot.label, slot.number};
    }
    array_sort(sorted, numbers->count, sizeof *sorted, compare_labels);
    uint32_t *rank_of = memory_new(numbers->count, sizeof *rank_of);
    for (size_t i = 0; i < numbers->count; i++) {
        *span += i == 0 || compare_labels(&sorted[i - 1], &sorted[i]);
        rank_of[sorted[i].number] = (uint32_t)*span - 1;
    }
    free(sorted);
    return rank_of;
}

static void number_labels(const struct label_sorter *s, const char *items, size_t size)
{
    uint32_t *at = s->ranks;
    for (size_t i = 0; i < s->count; i++) {
        const struct labels *labels = (const struct labels *)(items + i * size);
        struct label_place *place = s->places;
        for (size_t j = 0, count = labels->count; j < count; j++, place++) {
            struct label label = labels->items[j];
            if (label.value != place->latest.value || label.key != place->latest.key) {
                place->latest = label;
                place->latest_number = (uint32_t)label_number(&place->numbers, label);
            }
            *at++ = place->latest_number;
        }
    }
}

/* By the digits, which are below `base`, and zeroes them. */
static void deal_out(struct label_sorter *s, size_t base)
{
    uint32_t *next = memory_new(base + 1, sizeof *next), *dealt = s->next_order;
    for (size_t i = 0; i < s->count; i++)
        next[s->digits[i] + 1]++;
    for (size_t digit = 1; digit < base; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < s->count; i++)
        dealt[next[s->digits[s->order[i]]]++] = s->order[i];
    s->next_order = s->order;
    s->order = dealt;
    memset(s->digits, 0, s->count * sizeof *s->digits);
    free(next);
}

static void add_to_digits(const struct label_sorter *s, size_t place, const uint32_t *rank_of,
                          uint32_t base)
{
    for (size_t i = 0; i < s->count; i++) {
        size_t at = s->starts[i] + place;
        if (at < s->starts[i + 1])
            s->digits[i] += base * (s->ranks[at] = rank_of[s->ranks[at]]);
    }
}

/* Neighbouring places make one digit, as long as it has no more values than there are sets. A set
 * that has ended has the rank 0. */
static void find_order(struct label_sorter *s)
{
    size_t base = 1;
    for (size_t place = s->place_count; place-- > 0;) {
        size_t span = place >= s->shortest;
        uint32_t *rank_of = rank_labels(&s->places[place].numbers, &span);
        label_numbers_free(&s->places[place].numbers);
        if (base > 1 && span * base > s->count) {
            deal_out(s, base);
            base = 1;
        }
        add_to_digits(s, place, rank_of, (uint32_t)base);
        base *= span;
        free(rank_of);
    }
    deal_out(s, base);
}

static bool are_equal(const struct label_sorter *s, size_t a, size_t b)
{
    size_t left = s->starts[a + 1] - s->starts[a];
    if (left != s->starts[b + 1] - s->starts[b])
        return false;
    while (left && s->ranks[s->starts[a] + left - 1] == s->ranks[s->starts[b] + left - 1])
        left--;
    return left == 0;
}

static void rearrange(const struct label_sorter *s, char *items, size_t size,
                      int (*compare)(const void *, const void *))
{
    char *unsorted = memcpy(memory_resize(NULL, s->count, size), items, s->count * size);
    for (size_t i = 0; i < s->count; i++)
        memcpy(items + i * size, unsorted + s->order[i] * size, size);
    free(unsorted);
    for (size_t first = 0, end = 1; first < s->count; first = end++) {
        while (end < s->count && are_equal(s, s->order[first], s->order[end]))
            end++;
        if (end - first > 1)
            array_sort(items + first * size, end - first, size, compare);
    }
}

void labels_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count <= FEW_ITEMS) {
        array_sort(items, count, size, compare);
        return;
    }
    uint32_t *room = memory_new(3 * count, sizeof *room);
    struct label_sorter s = {
        count,         .shortest = SIZE_MAX, .starts = memory_new(count + 1, sizeof *s.starts),
        .order = room, room + count,         room + 2 * count};
    for (size_t i = 0; i < count; i++) {
        size_t places = ((const struct labels *)((char *)items + i * size))->count;
        s.order[i] = (uint32_t)i;
        s.starts[i + 1] = s.starts[i] + places;
        s.place_count = MAX(s.place_count, places);
        s.shortest = MIN(s.shortest, places);
    }
    s.ranks = memory_resize(NULL, s.starts[count], sizeof *s.ranks);
    s.places = memory_new(s.place_count, sizeof *s.places);
    number_labels(&s, items, size);
    find_order(&s);
    rearrange(&s, items, size, compare);
    free(s.places);
    free(s.ranks);
    free(s.starts);
    free(room);
}
