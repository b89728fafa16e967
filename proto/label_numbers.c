#include "proto/label_numbers.h"

#include "proto/base/memory.h"

#include <stdlib.h>

enum {
    FIRST_SLOTS = 64,
    SPARSE_SLOTS = 4096,
};

/* A search that has to go on is a mispredicted branch, so a small table is kept nearly empty. */
static bool is_full(const struct label_numbers *numbers)
{
    return numbers->count * (numbers->capacity < SPARSE_SLOTS ? 8 : 2) >= numbers->capacity;
}

static void grow(struct label_numbers *numbers)
{
    struct label_numbers old = *numbers;
    numbers->capacity = MAX(old.capacity * (old.capacity < SPARSE_SLOTS ? 4 : 2), FIRST_SLOTS);
    numbers->slots = memory_new(numbers->capacity, sizeof *numbers->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].label.key)
            *label_numbers_slot(numbers, old.slots[i].label) = old.slots[i];
    free(old.slots);
}

size_t label_numbers_add(struct label_numbers *numbers, struct label label)
{
    if (is_full(numbers))
        grow(numbers);
    *label_numbers_slot(numbers, label) = (struct label_slot){label, numbers->count};
    return numbers->count++;
}

void label_numbers_free(struct label_numbers *numbers)
{
    free(numbers->slots);
    *numbers = (struct label_numbers){0};
}
