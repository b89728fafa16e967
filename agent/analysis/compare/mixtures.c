#include "agent/analysis/compare/mixtures.h"

#include "proto/base/text.h"

#include <string.h>

static const char *const keys[MIXTURE_KEYS] = {"driver", "cuda", "kernel"};

static void add_value(struct mixture *mixture, const char *value)
{
    if (!value || text_find(value, mixture->values, mixture->count) >= 0)
        return;
    size_t at = 0;
    while (at < mixture->count && text_compare_natural(mixture->values[at], value) < 0)
        at++;
    if (at == MIXTURE_MOST_VALUES)
        return;
    mixture->count = MIN(mixture->count + 1, MIXTURE_MOST_VALUES);
    memmove(&mixture->values[at + 1], &mixture->values[at],
            (mixture->count - 1 - at) * sizeof *mixture->values);
    mixture->values[at] = value;
}

static struct mixture mixture_of(const observation_list *records, const char *key, bool or_label)
{
    struct mixture mixture = {key};
    const struct label *last = NULL; /* neighbours mostly share their environment */
    for (const struct observation *one = records->items; one < records->items + records->count;
         one++) {
        if (one->role != ROLE_CHOSEN || !observation_is_ok(one) || one->flags & ROW_TAINTED)
            continue;
        if (or_label)
            add_value(&mixture, labels_get(&one->stored->labels, key));
        if (one->run->environment.items != last)
            add_value(&mixture, labels_get(&one->run->environment, key));
        last = one->run->environment.items;
    }
    return mixture;
}

size_t mixtures_find(const observation_list *records, const char *const *ignored,
                     size_t ignored_count, struct mixture found[MIXTURE_KEYS])
{
    size_t count = 0;
    for (size_t i = 0; records->count && i < MIXTURE_KEYS; i++) {
        found[count] =
            mixture_of(records, keys[i], text_find(keys[i], ignored, ignored_count) >= 0);
        count += found[count].count > 1;
    }
    return count;
}
