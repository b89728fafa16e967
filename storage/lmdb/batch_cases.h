/* Finds the cases that batches have rows of. A segment may hold a month of a whole fleet, of which
 * a page of the journal should read only its own hosts' part. */
#pragma once

#include "storage/lmdb/entry.h"

typedef ARRAY(const struct journal_entry *) entry_list;

/* Ranges that hold every row of the entries, which are in order and lie within `bounds`. The caller
 * frees the items. */
case_ranges batch_cases_find(struct view *, const entry_list *, struct bounds);
