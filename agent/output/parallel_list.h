/* Writes a long list on two threads. */
#pragma once

#include "proto/base/emit.h"

typedef void item_emitter(void *context, size_t item, struct emitter *);

/* Fills the open list with `count` items. With a `second_context`, another thread writes some of
 * them using that, and may call the emitter's drain. */
void emit_items(struct emitter *, size_t count, item_emitter *, void *context,
                void *second_context);
