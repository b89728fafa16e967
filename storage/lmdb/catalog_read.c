/* Words and cases as a view holds them. Each is read once, and cases share their words' texts. */
#include "storage/lmdb/catalog.h"

#include "proto/base/text.h"
#include "storage/interruption.h"

enum {
    CASES_A_CHECK = 4096,
    COPY_STEP = 32,
};

struct word {
    enum word_kind kind;
    struct bytes texts; /* copied, because a write would move them; a COPY_STEP follows */
    struct label label; /* of a WORD_LABEL */
    bool is_name, is_shape;
};

static bool read_label(struct bytes *texts, struct label *label)
{
    label->key = read_text(texts);
    label->value = label->key ? read_text(texts) : NULL;
    return label->value != NULL;
}

static const struct word *load_word(struct view *view, uint64_t id)
{
    struct db_key key;
    struct bytes stored;
    key_set_number(&key, 4, id);
    if (!txn_get(&view->txn, DB_WORDS, &key, &stored))
        return NULL;
    struct word *word = arena_new(&view->arena, 1, sizeof *word);
    word->kind = (enum word_kind)read_varint(&stored);
    size_t length = bytes_left(&stored);
    void *texts = arena_new(&view->arena, length + COPY_STEP, 1);
    stored = word->texts = bytes_of(length ? memcpy(texts, stored.at, length) : texts, length);
    if (word->kind == WORD_LABEL)
        read_label(&stored, &word->label);
    word->is_name = text_equal(word->label.key, "name");
    word->is_shape = text_equal(word->label.key, "shape");
    cache_put(&view->words, id, word);
    return word;
}

static inline const struct word *read_word(struct view *view, uint64_t id, enum word_kind kind)
{
    static const struct word missing = {.texts.failed = true};
    const struct word *word = cache_get(&view->words, id);
    word = word ? word : load_word(view, id);
    if (word && word->kind == kind)
        return word;
    txn_damaged(&view->txn, "a word is missing");
    return &missing;
}

const char *catalog_text(struct view *view, uint64_t id)
{
    if (id == 0)
        return NULL;
    struct bytes texts = read_word(view, id, WORD_TEXT)->texts;
    return read_text(&texts);
}

struct labels catalog_environment(struct view *view, uint64_t id)
{
    const struct labels *known = id ? cache_get(&view->environments, id) : &(struct labels){0};
    if (known)
        return *known;
    struct labels *environment = arena_new(&view->arena, 1, sizeof *environment);
    struct bytes texts = read_word(view, id, WORD_ENVIRONMENT)->texts;
    for (struct label label; read_label(&texts, &label);)
        *arena_push(&view->arena, environment) = label;
    environment->capacity = environment->count;
    cache_put(&view->environments, id, environment);
    return *environment;
}

/* Cases with one metric list nearly always agree on directions too, and then share the array. */
static bool read_metrics(struct view *view, const struct case_words *words,
                         const uint8_t *directions, struct stored_case *result)
{
    result->metric_count = words->metric_count;
    const struct stored_metric *shared = cache_get(&view->metric_lists, words->metric_list);
    bool same = shared != NULL;
    for (size_t i = 0; same && i < result->metric_count; i++)
        same = shared[i].direction == directions[i];
    result->metrics = shared;
    if (same)
        return true;

    struct stored_metric *metrics = arena_new(&view->arena, result->metric_count, sizeof *metrics);
    struct bytes texts = read_word(view, words->metric_list, WORD_METRIC_LIST)->texts;
    for (size_t i = 0; i < result->metric_count; i++) {
        metrics[i].name = read_text(&texts);
        metrics[i].unit = read_text(&texts);
        metrics[i].direction = (enum direction)directions[i];
        if (!metrics[i].name || directions[i] > DIRECTION_HIGHER)
            bytes_fail(&texts);
    }
    result->metrics = metrics;
    if (!texts.failed && !shared)
        cache_put(&view->metric_lists, words->metric_list, metrics);
    return !texts.failed;
}

/* A shape follows from the labels `name` and `shape`, which many cases have in common. */
static struct shape read_shape(struct view *view, const struct labels *labels, uint64_t both_words)
{
    const struct shape *known = cache_get(&view->shapes_read, both_words);
    if (known)
        return *known;
    struct shape shape = shape_read(&view->arena, labels, view->shapes);
    cache_put(&view->shapes_read, both_words, arena_copy(&view->arena, &shape, sizeof shape));
    return shape;
}

/* A whole step is quicker than a call. */
static inline void spell_label(struct buffer *out, const struct word *word)
{
    size_t length = bytes_left(&word->texts);
    char *at = memcpy(buffer_reserve(out, length + COPY_STEP), word->texts.at, COPY_STEP);
    if (length > COPY_STEP)
        memcpy(at, word->texts.at, length);
    out->length += length;
}

/* The stored case has its directions just before `end`. The result has room for its labels behind
 * it. */
static bool read_case(struct view *view, const struct case_words *words, const uint8_t *end,
                      struct stored_case *result)
{
    struct label *items = (struct label *)(result + 1);
    uint64_t name_word = 0, shape_word = 0;
    size_t count = words->label_count;
    view->spelled.length = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t id = words->labels[i];
        const struct word *word = read_word(view, id, WORD_LABEL);
        if (!word->label.value)
            return false;
        items[i] = word->label;
        spell_label(&view->spelled, word);
        name_word = word->is_name ? id : name_word;
        shape_word = word->is_shape ? id : shape_word;
    }
    buffer_add_char(&view->spelled, '\0'); /* as labels_spell() would have it */
    result->labels = (struct labels){items, count, count};
    if (shape_word)
        result->shape =
            read_shape(view, &result->labels, name_word << 32 | (shape_word ^ name_word));
    result->labels_hash = hash_bytes(view->spelled.data, view->spelled.length);
    return read_metrics(view, words, end - words->metric_count, result);
}

static const struct stored_case *keep_case(struct view *view, uint32_t id,
                                           const struct case_words *words, const uint8_t *end)
{
    struct stored_case *result =
        arena_new(&view->arena, 1, sizeof *result + words->label_count * sizeof(struct label));
    result->id = id;
    if (!words->metric_list || !read_case(view, words, end, result)) {
        txn_damaged(&view->txn, "a case is missing");
        *result = (struct stored_case){.id = id};
    }
    view_rename_case(view, result, &view->arena, view->shapes);
    cache_put(&view->cases, id, result);
    return result;
}

const struct stored_case *catalog_case(struct view *view, uint32_t id)
{
    const struct stored_case *known = cache_get(&view->cases, id);
    if (known)
        return known;
    struct db_key key;
    struct bytes stored;
    key_set_number(&key, 4, id);
    txn_get(&view->txn, DB_CASES, &key, &stored);
    struct case_words words;
    case_words_read(stored, &words);
    return keep_case(view, id, &words, stored.end);
}

static bool has_label(const struct case_words *words, const id_list *wanted)
{
    for (size_t i = 0; i < words->label_count; i++) {
        const uint32_t *low = wanted->items;
        for (size_t span = wanted->count; span > 1; span -= span / 2)
            low += low[span / 2] <= words->labels[i] ? span / 2 : 0;
        if (*low == words->labels[i])
            return true;
    }
    return false;
}

/* `answers` has the name for the lists that hold it, and the empty text for the others. */
static bool has_metric(struct view *view, uint64_t list, const char *name, struct cache *answers)
{
    const char *answer = cache_get(answers, list);
    if (answer)
        return answer == name;
    struct bytes texts = read_word(view, list, WORD_METRIC_LIST)->texts;
    const char *listed;
    while ((listed = read_text(&texts)) && !text_equal(listed, name))
        read_text(&texts); /* its unit */
    cache_put(answers, list, listed ? name : "");
    return listed != NULL;
}

static bool meets_terms(struct view *view, const struct case_words *words,
                        const struct index_term *terms, size_t count, struct cache *metric_answers)
{
    for (size_t i = 0; i < count; i++) {
        if (terms[i].metric ? has_metric(view, words->metric_list, terms[i].metric, metric_answers)
                            : has_label(words, &terms[i].words))
            continue;
        if (i == 0)
            catalog_index_damaged(&view->txn);
        return false;
    }
    return true;
}

/* From case `at`, or 0. A few steps cost less than a search. */
static bool go_to_case(struct db_walk *walk, uint32_t at, uint32_t id)
{
    enum {
        STEPS_WORTH_A_SEARCH = 8
    };
    if (!at || id - at > STEPS_WORTH_A_SEARCH) {
        struct db_key key;
        key_set_number(&key, 4, id);
        return walk_jump(walk, &key) && walk_has_prefix(walk, &key);
    }
    while (at < id && walk_next_key(walk))
        at = (uint32_t)walk_key_number(walk, 0, 4);
    return at == id && walk_check_value(walk);
}

void catalog_load_cases(struct view *view, id_list *ids, const struct index_term *terms,
                        size_t term_count)
{
    struct db_walk walk;
    struct cache metric_answers = {0};
    walk_open(&walk, &view->txn, DB_CASES);
    cache_reserve(&view->cases, ids->count - MIN(ids->count, view->cases.count));
    size_t kept = 0;
    uint32_t at = 0;
    for (size_t i = 0; i < ids->count; i++) {
        uint32_t id = ids->items[i];
        struct error err;
        if (i % CASES_A_CHECK == 0 && !interruption_check(&err)) {
            txn_fail(&view->txn, &err);
            break;
        }
        if (!go_to_case(&walk, at, id)) {
            txn_damaged(&view->txn, "a case is missing");
            break;
        }
        at = id;
        struct case_words words;
        case_words_read(walk.value, &words);
        if (!meets_terms(view, &words, terms, term_count, &metric_answers))
            continue;
        ids->items[kept++] = id;
        if (!cache_get(&view->cases, id))
            keep_case(view, id, &words, walk.value.end);
    }
    ids->count = kept;
    cache_free(&metric_answers);
    walk_close(&walk);
}
