/* Sorts by a number, for lists so long that comparing their items would be most of the work. Pure.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sort_key {
    uint64_t key;
    size_t position; /* of its item in the caller's list */
};

/* Equal keys keep their order. */
void key_sort(struct sort_key *, size_t count);
