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

/* Of the labels at one place of the sets. A set that has ended has the rank 0. */
struct rank_range {
    uint32_t low, high;
};

struct label_sorter {
    size_t count, places;
    size_t *starts;  /* of each set in `ranks`, and the end of the last */
    uint32_t *ranks; /* of every set's labels */
    uint32_t *order, *next_order, *digits;
};

static int compare_labels(const void *a, const void *b)
{
    struct label x = ((const struct numbered_label *)a)->label,
                 y = ((const struct numbered_label *)b)->label;
    return labels_compare(&(struct labels){&x, 1}, &(struct labels){&y, 1});
}

/* For each number. Equal labels at different addresses share a rank. */
static uint32_t *rank_labels(const struct label_numbers *numbers)
{
    struct numbered_label *sorted = memory_new(numbers->count, sizeof *sorted);
    for (const struct label_slot *slot = numbers->slots, *end = slot + numbers->capacity;
         slot < end; slot++)
        if (slot->label.key)
            sorted[slot->number] = (struct numbered_label){slot->label, slot->number};
    array_sort(sorted, numbers->count, sizeof *sorted, compare_labels);
    uint32_t *rank_of = memory_new(numbers->count, sizeof *rank_of), rank = 0;
    for (size_t i = 0; i < numbers->count; i++)
        rank_of[sorted[i].number] = rank += i == 0 || compare_labels(&sorted[i - 1], &sorted[i]);
    free(sorted);
    return rank_of;
}

static void find_ranks(struct label_sorter *s, const char *items, size_t size)
{
    struct label_numbers numbers = {0};
    uint32_t *at = s->ranks;
    for (size_t i = 0; i < s->count; i++) {
        const struct labels labels = *(const struct labels *)(items + i * size);
        for (size_t place = 0; place < labels.count; place++)
            *at++ = (uint32_t)label_number(&numbers, labels.items[place]);
    }
    uint32_t *rank_of = numbers.count ? rank_labels(&numbers) : NULL;
    for (uint32_t *rank = s->ranks; rank_of && rank < at; rank++)
        *rank = rank_of[*rank];
    free(rank_of);
    label_numbers_free(&numbers);
}

static inline uint32_t rank_at(const struct label_sorter *s, size_t item, size_t place)
{
    size_t at = s->starts[item] + place;
    return at < s->starts[item + 1] ? s->ranks[at] : 0;
}

static struct rank_range range_at(const struct label_sorter *s, size_t place)
{
    struct rank_range range = {UINT32_MAX, 0};
    for (size_t i = 0; i < s->count; i++) {
        uint32_t rank = rank_at(s, i, place);
        range = (struct rank_range){MIN(range.low, rank), MAX(range.high, rank)};
    }
    return range;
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

/* Neighbouring places make one digit, as long as it has no more values than there are sets. */
static void find_order(struct label_sorter *s)
{
    size_t base = 1;
    for (size_t place = s->places; place-- > 0;) {
        struct rank_range range = range_at(s, place);
        size_t span = (size_t)range.high - range.low + 1;
        if (base > 1 && span > s->count / base) {
            deal_out(s, base);
            base = 1;
        }
        for (size_t i = 0; span > 1 && i < s->count; i++)
            s->digits[i] += (uint32_t)base * (rank_at(s, i, place) - range.low);
        base *= span;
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
    if (count <= FEW_ITEMS || count >= UINT32_MAX) {
        array_sort(items, count, size, compare);
        return;
    }
    uint32_t *room = memory_new(3 * count, sizeof *room);
    struct label_sorter s = {count, .starts = memory_new(count + 1, sizeof *s.starts),
                             .order = room, room + count, room + 2 * count};
    for (size_t i = 0; i < count; i++) {
        size_t places = ((const struct labels *)((char *)items + i * size))->count;
        s.order[i] = (uint32_t)i;
        s.starts[i + 1] = s.starts[i] + places;
        s.places = MAX(s.places, places);
    }
    s.ranks = memory_resize(NULL, s.starts[count], sizeof *s.ranks);
    find_ranks(&s, items, size);
    find_order(&s);
    rearrange(&s, items, size, compare);
    free(s.ranks);
    free(s.starts);
    free(room);
}
