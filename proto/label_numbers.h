/* Numbers labels from 0 on, as they first appear. Many sets of labels are made of few different
 * ones, so work on those can be done once and kept in an array.
 *
 * A label is known by the addresses of its texts, which must stay. Equal labels at different
 * addresses get different numbers, and a view has few such. */
#pragma once

#include "proto/labels.h"

/* A zeroed one is empty. */
struct label_numbers {
    struct label_slot {
        struct label label; /* without a key if the slot is free */
        size_t number;
    } * slots;
    size_t count, capacity;
};

static inline struct label_slot *label_numbers_slot(const struct label_numbers *numbers,
                                                    struct label label)
{
    uint64_t mixed = ((uint64_t)(uintptr_t)label.value << 1) + (uintptr_t)label.key;
    for (size_t place = mixed * 0x9e3779b97f4a7c15U >> 32;; place++) {
        struct label_slot *slot = &numbers->slots[place & (numbers->capacity - 1)];
        if ((slot->label.value == label.value && slot->label.key == label.key) || !slot->label.key)
            return slot;
    }
}

size_t label_numbers_add(struct label_numbers *, struct label);

/* A new label gets the count of those before it. */
static inline size_t label_number(struct label_numbers *numbers, struct label label)
{
    const struct label_slot *slot = numbers->count ? label_numbers_slot(numbers, label) : NULL;
    return slot && slot->label.key ? slot->number : label_numbers_add(numbers, label);
}

void label_numbers_free(struct label_numbers *);
