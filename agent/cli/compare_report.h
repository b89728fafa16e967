/* An answer of the `compare` route, for people. */
#pragma once

#include "agent/output/table.h"
#include "proto/base/value.h"

// clang-format off
#define COMPARE_SETTINGS                                                                           \
    {"base", SETTING_TEXT, "SIDE", "A commit, a branch, a run id or KEY=VALUE,KEY=VALUE"},         \
    {"new", SETTING_TEXT, "SIDE", "The same (default: the latest commit)"},                        \
    {"threshold", SETTING_TEXT, "PERCENT", "What counts as a change (default: as configured, or 5)"}, \
    {"ignore", SETTING_WORDS, "KEY,KEY", "Match cases though they differ in these labels"},        \
    {"verdict", SETTING_WORDS, "NAME,NAME", "Only rows with these verdicts"}
// clang-format on

/* For a terminal or as Markdown. Labels that every row shares are named once. */
void compare_report_write(const struct value *answer, enum table_style, struct buffer *out);
/* A sentence that names the answer's "inconclusive_cases", or NULL. */
const char *compare_report_inconclusive(struct arena *, const struct value *answer);
/* Sentences about the sides of a comparison or summary that are "mixed", or NULL. */
const char *compare_report_mixed(struct arena *, const struct value *answer);
/* A sentence about the "unmatched_hardware" of a comparison or summary, or NULL. */
const char *compare_report_unmatched(struct arena *, const struct value *answer);
