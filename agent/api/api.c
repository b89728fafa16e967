#include "agent/api/answer_csv.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "storage/curation.h"

#include <stdarg.h>
#include <stdio.h>

bool api_append(struct api *api, const struct batch *batches, size_t count,
                struct append_counts *counts, struct error *err)
{
    if (!store_append_all(api->store, batches, count, counts, err))
        return false;
    struct error sealing; /* the records are safe all the same */
    /* A daemon leaves the other merges to its maintenance. */
    enum seal_urge urge = api->activity ? SEAL_HEADS_IF_DUE : SEAL_IF_DUE;
    if (!api->caller_seals && !(api->activity && api->activity->measuring) &&
        !store_seal(api->store, urge, &sealing))
        log_warning("%s", sealing.text);
    return true;
}

int call_status_for(const struct call *call, enum error_kind kind)
{
    if (kind == ERROR_LIMIT && call->route->body == BODY_NONE)
        return 422; /* the answer is too large, not the request */
    return status_of_error_kind(kind);
}

void call_begin_json(struct call *call, int status, struct emitter *e)
{
    call->status = status;
    call->content_type = "application/json";
    call->answer.length = 0;
    emit_init(e, EMIT_JSON, &call->answer);
    emit_map(e, NULL);
}

void call_end_json(struct emitter *e)
{
    emit_end(e);
    buffer_add_char(e->out, '\n');
}

void call_add_header(struct call *call, const char *name, const char *value)
{
    *arena_push(&call->arena, &call->headers) =
        (struct label){name, arena_text(&call->arena, value)};
}

bool call_refuse(struct call *call, int status, const char *format, ...)
{
    struct error err;
    va_list args;
    va_start(args, format);
    vsnprintf(err.text, sizeof err.text, format, args);
    va_end(args);
    call->stream.next = NULL;
    call->headers.count = 0;
    struct emitter e;
    call_begin_json(call, status, &e);
    emit_text(&e, "error", err.text);
    call_end_json(&e);
    return false;
}

bool route_writes(const struct route *route)
{
    return !text_equal(route->method, "GET");
}

static bool path_matches(const char *pattern, const char *path, const char **operand)
{
    if (pattern[0] != '/') {
        if (!text_starts(path, API_PREFIX))
            return false;
        path += strlen(API_PREFIX);
    }
    if (!text_ends(pattern, "*"))
        return strcmp(pattern, path) == 0;
    size_t length = strlen(pattern) - 1;
    if (strncmp(pattern, path, length) != 0 || !path[length])
        return false;
    *operand = path + length;
    return true;
}

bool call_route(struct call *call, const char *method, const char *path)
{
    const char *allowed = NULL;
    for (const struct route *const *route = all_routes; *route; route++) {
        const char *operand = NULL;
        if (!path_matches((*route)->path, path, &operand))
            continue;
        if (text_equal((*route)->method, text_equal(method, "HEAD") ? "GET" : method)) {
            call->route = *route;
            call->operand = arena_text(&call->arena, operand);
            return true;
        }
        allowed = allowed ? arena_printf(&call->arena, "%s, %s", allowed, (*route)->method)
                          : (*route)->method;
    }
    if (!allowed)
        return call_refuse(call, 404, "there is no route %.200s", path);
    call_refuse(call, 405, "%.200s takes %s, not %.20s", path, allowed, method);
    call_add_header(call, "Allow", allowed);
    return false;
}

static bool ask(struct call *call, struct emitter *e, struct error *err)
{
    struct view *view = view_open_curated(call->api->store);
    bool ok = call->route->ask(call, view, e, err);
    ok = view_ok(view, err) && ok;
    view_close(view);
    return ok;
}

static bool answer_as_csv(struct call *call, struct error *err)
{
    struct emitter e;
    emit_init(&e, EMIT_MSGPACK, &call->answer);
    emit_map(&e, NULL);
    if (!ask(call, &e, err))
        return false;
    emit_end(&e);
    call->status = 200;
    call->content_type = CSV_CONTENT_TYPE;
    return answer_csv(call, err);
}

static bool answer_question(struct call *call, struct error *err)
{
    size_t format = 0;
    if (call->route->tabulate && !call_choice(call, "format", TEXTS("json", "csv"), &format, err))
        return false;
    if (format == 1)
        return answer_as_csv(call, err);
    struct emitter e;
    call_begin_json(call, 200, &e);
    e.drain = call->drain;
    if (!ask(call, &e, err))
        return false;
    call_end_json(&e);
    return true;
}

void call_answer(struct call *call)
{
    struct error err;
    if (!call_check_parameters(call) ||
        (call->route->act ? call->route->act(call, &err) : answer_question(call, &err)))
        return;
    call_refuse(call, call_status_for(call, err.kind), "%s", err.text);
    if (err.kind == ERROR_FORBIDDEN)
        call_add_header(call, REFUSED_HEADER, "content");
}

void call_free(struct call *call)
{
    buffer_free(&call->body);
    buffer_free(&call->answer);
    arena_free(&call->arena);
}
