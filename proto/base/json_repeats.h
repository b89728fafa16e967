/* json-c keeps the later of two members with one key, and does not say so. */
#pragma once

#include "proto/base/memory.h"

/* The first key that an object of this valid JSON gives twice with values that are spelled
 * differently, or NULL. Sets `offset` to where it comes again. */
const char *json_repeated_key(struct arena *, const char *text, size_t length, size_t *offset);
