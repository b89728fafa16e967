#include "storage/clickhouse/client/http.h"

#include "proto/base/system.h"
#include "proto/base/text.h"
#include "storage/clickhouse/client/address.h"
#include "storage/interruption.h"
#include "storage/trust.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CONNECT_TIMEOUT_S = 5,
    USUAL_TIMEOUT_S = 30,
    LONG_TIMEOUT_S = 300,
    MAX_IDLE_HANDLES = 16,
    SPILL_BYTES = 16 * 1024 * 1024,
    REPLICA_PATIENCE_MS = 10000,
    OLD_MAX_URL_BYTES = 16 * 1024, /* of 18.16; current releases take 1 MiB */
};

/* ClickHouse's codes for a replica that is behind or away, where another try may find a better. */
enum {
    READONLY = 164, /* from 18.16, for a replica that is starting */
    NO_ZOOKEEPER = 225,
    TABLE_IS_READ_ONLY = 242,
    ALL_CONNECTION_TRIES_FAILED = 279,
    UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE = 286,
    REPLICA_IS_NOT_IN_QUORUM = 289,
    ALL_REPLICAS_ARE_STALE = 369,
    FUNCTION_THROW_IF_VALUE_IS_NON_ZERO = 395, /* ask.c's condition */
    KEEPER_EXCEPTION = 999,
};

#define MAX_ANSWER_BYTES ((size_t)2047 * 1024 * 1024)

struct ch_http {
    struct arena arena;
    struct ch_address address;
    const char *ca_file, *scratch_dir;
    pthread_mutex_t lock; /* guards what follows */
    struct buffer settings;
    bool has_replicas;
    ARRAY(CURL *) idle; /* each keeps its connection */
};

struct transfer {
    const char *statement;
    struct ch_query *query;
    const struct buffer *body;
    bool repeatable;
    enum ch_inserts inserts;
    uint64_t query_id; /* 0 for a statement that is never cancelled */
    bool cancels;      /* the query with that id */

    const char *scratch_dir;
    struct buffer reply;
    int spill_fd;
    size_t reply_bytes;
    bool was_misread, was_abandoned;
    struct error failure;
};

struct ch_http *ch_http_new(const struct clickhouse_options *options, struct error *err)
{
    struct ch_http *http = memory_new(1, sizeof *http);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_mutex_init(&http->lock, NULL);
    if (!ch_address_parse(&http->arena, options->url, &http->address, err)) {
        ch_http_free(http);
        return NULL;
    }
    if (options->password)
        http->address.password = arena_text(&http->arena, options->password);
    http->ca_file = arena_text(&http->arena, options->ca_file);
    http->scratch_dir = arena_text(&http->arena, options->dir);
    return http;
}

void ch_http_free(struct ch_http *http)
{
    for (size_t i = 0; i < http->idle.count; i++)
        curl_easy_cleanup(http->idle.items[i]);
    free(http->idle.items);
    buffer_free(&http->settings);
    pthread_mutex_destroy(&http->lock);
    arena_free(&http->arena);
    free(http);
    curl_global_cleanup();
}

const char *ch_http_database(const struct ch_http *http)
{
    return http->address.database;
}

void ch_http_set_settings(struct ch_http *http, const char *settings, bool has_replicas)
{
    pthread_mutex_lock(&http->lock);
    http->settings.length = 0;
    buffer_add_text(&http->settings, settings);
    http->has_replicas = has_replicas;
    pthread_mutex_unlock(&http->lock);
}

bool ch_http_has_replicas(struct ch_http *http)
{
    pthread_mutex_lock(&http->lock);
    bool has_replicas = http->has_replicas;
    pthread_mutex_unlock(&http->lock);
    return has_replicas;
}

static CURL *borrow_handle(struct ch_http *http)
{
    pthread_mutex_lock(&http->lock);
    CURL *handle = http->idle.count ? http->idle.items[--http->idle.count] : curl_easy_init();
    pthread_mutex_unlock(&http->lock);
    if (!handle)
        abort();
    return handle;
}

static void return_handle(struct ch_http *http, CURL *handle)
{
    curl_easy_reset(handle);
    pthread_mutex_lock(&http->lock);
    if (http->idle.count < MAX_IDLE_HANDLES)
        *array_push(&http->idle) = handle;
    else
        curl_easy_cleanup(handle);
    pthread_mutex_unlock(&http->lock);
}

static void add_escaped(struct buffer *url, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (isalnum(*c) || strchr(" -._(),*", *c))
            buffer_add_char(url, (char)(*c == ' ' ? '+' : *c));
        else
            buffer_printf(url, "%%%02X", *c);
    }
}

/* Returns its length. */
static size_t set_url(CURL *handle, const struct ch_session *session, const struct transfer *t)
{
    struct ch_http *http = session->http;
    struct buffer url = {0};
    /* Without the wait, a failure could follow the status 200. */
    buffer_printf(&url, "%s/?wait_end_of_query=1", http->address.server);
    if (!session->outside_database) {
        buffer_printf(&url, "&database=%s", http->address.database);
        pthread_mutex_lock(&http->lock);
        buffer_add(&url, http->settings.data, http->settings.length);
        pthread_mutex_unlock(&http->lock);
    }
    if (http->address.settings)
        buffer_printf(&url, "&%s", http->address.settings);
    if (t->query_id)
        buffer_printf(&url, "&query_id=benchd-%016" PRIx64 "%s", t->query_id,
                      t->cancels ? "&replace_running_query=1" : "");
    if (t->inserts == CH_ALL_INSERTS)
        buffer_add_text(&url, "&select_sequential_consistency=0");
    for (size_t i = 0; t->query && i < t->query->table_count; i++) {
        const struct ch_table *table = &t->query->tables[i];
        buffer_printf(&url, "&%s_format=RowBinary&%s_structure=", table->name, table->name);
        add_escaped(&url, table->structure);
    }
    if (t->statement) {
        buffer_add_text(&url, "&query=");
        add_escaped(&url, t->statement);
    }
    curl_easy_setopt(handle, CURLOPT_URL, buffer_text(&url));
    size_t length = url.length;
    buffer_free(&url);
    return length;
}

static curl_mime *set_body(CURL *handle, const struct transfer *t)
{
    if (!t->query || t->query->table_count == 0) {
        size_t length = t->body ? t->body->length : 0;
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, length ? t->body->data : "");
        return NULL;
    }
    curl_mime *form = curl_mime_init(handle);
    for (size_t i = 0; i < t->query->table_count; i++) {
        struct ch_table *table = &t->query->tables[i];
        curl_mimepart *part = curl_mime_addpart(form);
        curl_mime_name(part, table->name);
        curl_mime_filename(part, table->name);
        curl_mime_data(part, buffer_text(&table->rows), table->rows.length);
    }
    curl_easy_setopt(handle, CURLOPT_MIMEPOST, form);
    return form;
}

static void set_access(CURL *handle, const struct ch_http *http)
{
    const struct ch_address *address = &http->address;
    if (address->user || address->password) {
        curl_easy_setopt(handle, CURLOPT_USERNAME, address->user ? address->user : "default");
        curl_easy_setopt(handle, CURLOPT_PASSWORD, address->password ? address->password : "");
    }
    trust_apply(handle, http->ca_file);
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
}

static bool spill(struct transfer *t)
{
    if (t->spill_fd < 0)
        t->spill_fd = file_temporary(t->scratch_dir, &t->failure);
    bool ok = t->spill_fd >= 0 &&
              file_write_all(t->spill_fd, t->reply.data, t->reply.length, &t->failure);
    t->reply.length = 0;
    return ok;
}

static size_t take_reply(char *data, size_t size, size_t count, void *context)
{
    struct transfer *t = context;
    t->reply_bytes += size * count;
    if (t->reply_bytes > MAX_ANSWER_BYTES)
        return error_set(&t->failure, ERROR_LIMIT,
                         "the question reads more than 2 GiB from ClickHouse; choose a shorter "
                         "range or more filters");
    buffer_add(&t->reply, data, size * count);
    return t->reply.length < SPILL_BYTES || spill(t) ? size * count : 0;
}

static int check_interruption(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                              curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return !interruption_check(&((struct transfer *)context)->failure);
}

static void fail_as_told(struct ch_session *session, struct transfer *t, long status)
{
    struct arena arena = {0};
    const char *text = text_repair(&arena, buffer_text(&t->reply), MIN(t->reply.length, 600));
    session->code = text_starts(text, "Code: ") ? strtol(text + strlen("Code: "), NULL, 10) : 0;
    if (session->code == FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)
        text = "the replica that was asked has not caught up with the others";
    ch_fail(session, ERROR_SYSTEM, "ClickHouse at %s answered %ld: %.*s",
            session->http->address.server, status, (int)strcspn(text, "\n"), text);
    arena_free(&arena);
}

static bool may_take_long(const struct transfer *t)
{
    return t->query && t->query->may_take_long;
}

static long timeout_s(const struct transfer *t)
{
    return t->cancels ? CONNECT_TIMEOUT_S : may_take_long(t) ? LONG_TIMEOUT_S : USUAL_TIMEOUT_S;
}

static void perform_once(struct ch_session *session, struct transfer *t)
{
    CURL *handle = borrow_handle(session->http);
    char message[CURL_ERROR_SIZE] = "";
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    size_t url_bytes = set_url(handle, session, t);
    set_access(handle, session->http);
    curl_mime *form = set_body(handle, t);
    if (!form)
        headers = curl_slist_append(headers, "Content-Type: application/octet-stream");
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "benchd/" BENCHD_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, message);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, timeout_s(t));
    /* libcurl sends a request again if a connection that it has used before gives no reply. */
    curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, (long)!t->repeatable);
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, (long)!t->repeatable);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, t);
    /* A short query may be made on behalf of other threads too. */
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, (long)!may_take_long(t));
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_interruption);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, t);
    CURLcode result = curl_easy_perform(handle);
    long status = 0, new_connections = 0, sent_bytes = 0;
    curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent_bytes);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle, CURLINFO_NUM_CONNECTS, &new_connections);
    return_handle(session->http, handle);
    curl_mime_free(form);
    curl_slist_free_all(headers);

    session->got_no_reply = result != CURLE_OK;
    t->was_abandoned = sent_bytes > 0 &&
                       (result == CURLE_ABORTED_BY_CALLBACK || result == CURLE_OPERATION_TIMEDOUT);
    if (t->failure.kind)
        session->failure = t->failure;
    else if (result != CURLE_OK)
        ch_fail(session, ERROR_SYSTEM, "cannot reach ClickHouse at %s: %s",
                session->http->address.server,
                *message && result != CURLE_COULDNT_CONNECT ? message : curl_easy_strerror(result));
    else if (status == 400 && t->reply_bytes == 0 && url_bytes > OLD_MAX_URL_BYTES)
        ch_fail(session, ERROR_LIMIT,
                "the question is longer than this ClickHouse takes; filter on fewer keys");
    else if (status != 200)
        fail_as_told(session, t, status);
    /* 18.16 may leave the line end after a form unread, and take it for the next request. It may
     * also answer on a used connection with something that is not HTTP. */
    t->was_misread = new_connections == 0 && t->reply_bytes == 0 &&
                     (status == 400 || (result == CURLE_UNSUPPORTED_PROTOCOL && sent_bytes > 0));
}

/* A refused insert leaves nothing on its way, but may have stored some partitions. Where that would
 * count twice, its caller counts the rows. */
static bool may_try_again(long code, const struct transfer *t)
{
    switch (code) {
    case READONLY:
    case NO_ZOOKEEPER:
    case TABLE_IS_READ_ONLY:
    case ALL_CONNECTION_TRIES_FAILED:
    case UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE:
    case REPLICA_IS_NOT_IN_QUORUM:
    case ALL_REPLICAS_ARE_STALE:
    case FUNCTION_THROW_IF_VALUE_IS_NON_ZERO:
        return t->spill_fd < 0;
    default:
        return code == KEEPER_EXCEPTION && t->query && t->spill_fd < 0;
    }
}

static void end_transfer(struct transfer *t)
{
    if (t->spill_fd >= 0)
        close(t->spill_fd);
    buffer_free(&t->reply);
}

/* A server goes on with a query whose client has hung up. Unlike KILL QUERY, putting another in its
 * place needs no right to read system.processes. */
static void cancel(struct ch_http *http, uint64_t query_id)
{
    struct transfer t = {.statement = "SELECT 1",
                         .repeatable = true,
                         .query_id = query_id,
                         .cancels = true,
                         .spill_fd = -1};
    do
        perform_once(&(struct ch_session){http}, &t);
    while (t.was_misread);
    end_transfer(&t);
}

static void perform(struct ch_session *session, struct transfer *t)
{
    t->spill_fd = -1;
    t->scratch_dir = session->http->scratch_dir;
    int64_t deadline_ms = clock_monotonic_ms() + REPLICA_PATIENCE_MS;
    for (int64_t pause_ms = 10; !ch_failed(session); pause_ms = MIN(2 * pause_ms, 200)) {
        t->query_id = may_take_long(t) ? random_u64() | 1 : 0;
        perform_once(session, t);
        if (t->was_abandoned && t->query_id)
            cancel(session->http, t->query_id);
        bool may_pass = may_try_again(session->code, t) && clock_monotonic_ms() <= deadline_ms;
        if (!may_pass && !t->was_misread)
            return;
        ch_session_retry(session);
        t->reply.length = t->reply_bytes = 0;
        ch_pause(pause_ms);
    }
}

void ch_send(struct ch_session *session, const char *statement, const struct buffer *body,
             bool repeatable)
{
    struct transfer t = {.statement = statement, .body = body, .repeatable = repeatable};
    perform(session, &t);
    end_transfer(&t);
}

static void map_spilled(struct ch_session *session, struct transfer *t, struct ch_answer *answer)
{
    void *map = spill(t) ? mmap(NULL, t->reply_bytes, PROT_READ, MAP_SHARED, t->spill_fd, 0) : NULL;
    if (map == MAP_FAILED)
        (void)error_errno(&t->failure, "cannot map a temporary file");
    if (t->failure.kind)
        session->failure = t->failure;
    else
        *answer = (struct ch_answer){bytes_of(map, t->reply_bytes), {0}, map, t->reply_bytes};
}

void ch_fetch(struct ch_session *session, struct ch_query *query, enum ch_inserts inserts,
              struct ch_answer *answer)
{
    *answer = (struct ch_answer){0};
    struct transfer t = {.statement = buffer_text(&query->sql),
                         .query = query,
                         .repeatable = true,
                         .inserts = inserts};
    perform(session, &t);
    if (!ch_failed(session) && t.spill_fd >= 0) {
        map_spilled(session, &t, answer);
    } else if (!ch_failed(session)) {
        *answer = (struct ch_answer){bytes_of(t.reply.data, t.reply.length), t.reply};
        t.reply = (struct buffer){0};
    }
    end_transfer(&t);
}
