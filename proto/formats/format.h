/* Every format. To add one, define `format_NAME` in tools/NAME.c, give it a row in FORMATS, and
 * describe it in docs/formats.md. */
#pragma once

#include "proto/formats/put.h"

struct sheet;

/* Each format has one of the three pairs. */
struct format {
    const char *name;
    const char *aliases; /* other names, separated by spaces, or NULL */

    /* Text. One line is enough to recognise it; it is then read from its start. */
    bool (*claims_line)(const char *untagged);
    void (*read_lines)(struct reader *);

    /* JSON. It is offered each object that stands alone or in an outermost list. */
    bool (*claims_object)(const struct value *);
    void (*read_object)(struct reader *, const struct value *);
    bool holds_many_results; /* in one object, so one that is cut short has complete ones */
    bool looks_plain;        /* anybody's record may look like it, so others may stand beside it */

    /* CSV. */
    bool (*claims_sheet)(const struct sheet *);
    void (*read_sheet)(struct reader *, struct sheet *);
};

/* Of two formats that claim an input, the earlier gets it. So a tool's goes before jsonl and csv,
 * which claim anything. */
// clang-format off
#define FORMATS(X) \
    X(nccl) \
    X(nixlbench) \
    X(google_benchmark) \
    X(google_benchmark_csv) \
    X(iree) \
    X(torchao) \
    X(pytorch_v3) \
    X(etvk) \
    X(nvbench) \
    X(vllm) \
    X(llama_bench) \
    X(pytest_benchmark) \
    X(hyperfine) \
    X(github_action) \
    X(bencher) \
    X(jsonl) \
    X(points_csv) \
    X(csv) \
    X(regex)
// clang-format on

#define DECLARE_FORMAT(name) extern const struct format format_##name;
FORMATS(DECLARE_FORMAT)
#undef DECLARE_FORMAT

/* Ends with NULL. */
extern const struct format *const formats[];
