/* Errors that gather context on their way up. Code branches on the kind; people read the text. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_index)                                                                  \
    __attribute__((format(printf, (format_index), (format_index) + 1)))

enum error_kind {
    ERROR_NONE,
    ERROR_INPUT,     /* wrong usage, configuration or unreadable input */
    ERROR_LIMIT,     /* input or an answer past a stated limit */
    ERROR_VERSION,   /* a format newer than this program */
    ERROR_NOT_FOUND, /* the thing asked for does not exist */
    ERROR_CONFLICT,  /* the caller's picture of a store is out of date */
    ERROR_BUSY,      /* past an allowance that renews itself */
    ERROR_FORBIDDEN, /* the token does not allow it */
    ERROR_DAMAGED,   /* stored data fails its checksum or cannot be decoded */
    ERROR_SYSTEM,    /* the machine, the disk or the network; trying again may help */
};

struct error {
    enum error_kind kind;
    char text[1024];
};

/* These return false, so that a failing function can end with `return error_set(...)`. */
bool error_set(struct error *, enum error_kind, const char *format, ...) PRINTF_LIKE(3);
/* ERROR_SYSTEM, with ": " and errno's text appended. */
bool error_errno(struct error *, const char *format, ...) PRINTF_LIKE(2);
/* Puts "context: " in front of the text and keeps the kind. */
bool error_prefix(struct error *, const char *format, ...) PRINTF_LIKE(2);

/* error_set() for a function that takes a format itself. */
void error_vset(struct error *, enum error_kind, const char *format, va_list)
    __attribute__((format(printf, 3, 0)));

#ifdef __clang_analyzer__
/* The analyzer sees one file at a time and would not know the result. */
#define error_set(...) (error_set(__VA_ARGS__), false)
#define error_errno(...) (error_errno(__VA_ARGS__), false)
#define error_prefix(...) (error_prefix(__VA_ARGS__), false)
#endif
