#include "agent/http/client.h"

#include <fcntl.h>
#include <stdlib.h>

struct client {
    uv_timer_t timer;
    CURLM *multi;
    struct request *request;
    void (*done)(void *, CURLcode);
    void *context;
};

struct watched_socket {
    uv_poll_t poll;
    curl_socket_t fd;
    struct client *client;
};

static void free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

static void act(struct client *client, curl_socket_t fd, int events)
{
    int running, queued;
    curl_multi_socket_action(client->multi, fd, events, &running);
    const CURLMsg *message = curl_multi_info_read(client->multi, &queued);
    if (!message || message->msg != CURLMSG_DONE)
        return;
    CURLcode result = message->data.result;
    curl_multi_remove_handle(client->multi, client->request->handle);
    client->request = NULL;
    client->done(client->context, result);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct watched_socket *socket = poll->data;
    act(socket->client, socket->fd,
        status < 0 ? CURL_CSELECT_ERR
                   : (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                         (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *handle, curl_socket_t fd, int wanted, void *context, void *assigned)
{
    (void)handle;
    struct client *client = context;
    struct watched_socket *socket = assigned;
    if (wanted == CURL_POLL_REMOVE) {
        if (socket)
            uv_close((uv_handle_t *)&socket->poll, free_owner);
        return 0;
    }
    if (!socket) {
        socket = memory_new(1, sizeof *socket);
        if (uv_poll_init_socket(client->timer.loop, &socket->poll, fd) != 0) {
            free(socket);
            return 0; /* the request then runs into its timeout */
        }
        socket->poll.data = socket;
        socket->fd = fd;
        socket->client = client;
        curl_multi_assign(client->multi, fd, socket);
    }
    uv_poll_start(&socket->poll,
                  (wanted & CURL_POLL_IN ? UV_READABLE : 0) |
                      (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct client *client = context;
    if (timeout_ms < 0)
        uv_timer_stop(&client->timer);
    else
        uv_timer_start(&client->timer, on_timeout, (uint64_t)timeout_ms, 0);
    return 0;
}

static int keep_from_children(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)purpose;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

struct client *client_new(uv_loop_t *loop)
{
    struct client *client = memory_new(1, sizeof *client);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->multi = curl_multi_init();
    if (!client->multi)
        abort();
    uv_timer_init(loop, &client->timer);
    client->timer.data = client;
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void client_start(struct client *client, struct request *request, void (*done)(void *, CURLcode),
                  void *context)
{
    client->request = request;
    client->done = done;
    client->context = context;
    request_prepare(request);
    curl_easy_setopt(request->handle, CURLOPT_SOCKOPTFUNCTION, keep_from_children);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a timeout or a stop during a name lookup waits for its thread, on the loop. */
    curl_easy_setopt(request->handle, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_multi_add_handle(client->multi, request->handle);
}

void client_close(struct client *client)
{
    if (client->request)
        curl_multi_remove_handle(client->multi, client->request->handle);
    curl_multi_cleanup(client->multi);
    uv_close((uv_handle_t *)&client->timer, free_owner);
}
