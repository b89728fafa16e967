/* JSON text to a value tree. */
#pragma once

#include "proto/base/value.h"

/* json-c takes about 100 bytes for a value and 900 for an object. */
enum {
    JSON_MAX_VALUES = 4000000,
    JSON_MAX_OBJECTS = 500000,
};

/* The text must be one JSON value, with only white space around it. C's spellings of infinity and
 * NaN are numbers too. Of two members with one key, the later stays. Returns NULL on failure. */
struct value *json_read(struct arena *, const char *text, size_t length, struct error *);
/* The same by json-c alone, without json_scan() and without the limits above. */
struct value *json_read_unscanned(struct arena *, const char *text, size_t length, struct error *);

struct json_flaw {
    size_t line;              /* from 0: of the failure, or else of the repeated key */
    const char *repeated_key; /* the first one whose earlier value was lost, or NULL */
};

/* json_read() for text that others wrote. */
struct value *json_read_checked(struct arena *, const char *text, size_t length, struct json_flaw *,
                                struct error *);

/* The length of the text in quotes that starts at `text`, or 0 if it does not end. */
size_t json_string_length(const char *text, size_t available);
/* The length of the number or bare word at `text`. */
size_t json_word_length(const char *text, size_t available);
