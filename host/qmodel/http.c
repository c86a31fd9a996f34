#include "host/qmodel/http.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/socket.h"
#include "host/spec/spec_qmodel.h"

#define FIRST_BACKOFF_MS 250ULL
#define MAX_BACKOFF_MS 8000ULL

/* One POST, through all of its attempts. */
struct http_transfer {
    LIST_ENTRY(http_transfer) link;
    struct http *http;
    uint32_t id;
    CURL *easy;
    struct timer *next_attempt;
    uint64_t deadline_ms;
    unsigned attempts;
    unsigned sockets, refused_sockets; /* of this attempt */
    struct buffer response;
    char failure[CURL_ERROR_SIZE];
};

struct http {
    struct loop *loop;
    struct http_plan plan; /* its strings are in `prototype` */
    CURLM *multi;
    CURL *prototype; /* each request starts as a copy */
    struct curl_slist *headers;
    struct timer *timer;
    bool unreachable; /* the last request to end gave up on connecting */
    LIST_HEAD(, http_transfer) transfers;
};

struct connection {
    struct http *http;
    struct watch *watch;
    int fd;
};

static uint64_t now_ms(void)
{
    return clock_monotonic_ns() / NS_PER_MS;
}

static void transfer_free(struct http_transfer *transfer)
{
    LIST_REMOVE(transfer, link);
    curl_multi_remove_handle(transfer->http->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    timer_free(transfer->next_attempt);
    buffer_free(&transfer->response);
    free(transfer);
}

static void transfer_finish(struct http_transfer *transfer, long status)
{
    const struct http_plan *plan = &transfer->http->plan;
    struct http_outcome outcome = {status, &transfer->response, transfer->failure,
                                   transfer->attempts};
    plan->done(plan->context, transfer->id, &outcome);
    transfer_free(transfer);
}

static void transfer_attempt(void *context)
{
    struct http_transfer *transfer = context;
    uint64_t left = transfer->deadline_ms - MIN(now_ms(), transfer->deadline_ms - 1);
    transfer->attempts++;
    transfer->sockets = transfer->refused_sockets = 0;
    transfer->failure[0] = '\0';
    buffer_free(&transfer->response);
    if (curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, (long)left) ||
        curl_multi_add_handle(transfer->http->multi, transfer->easy)) {
        snprintf(transfer->failure, sizeof(transfer->failure), "libcurl cannot start the request");
        transfer_finish(transfer, 0);
    }
}

/* The server's Retry-After if it gave one. Otherwise exponential backoff with jitter, so that a
 * batch does not retry all at once. */
static uint64_t retry_delay_ms(const struct http_transfer *transfer)
{
    curl_off_t asked = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &asked);
    if (asked > 0)
        return (uint64_t)MIN(asked, INT32_MAX) * 1000;
    uint64_t backoff = MIN(FIRST_BACKOFF_MS << (transfer->attempts - 1), MAX_BACKOFF_MS);
    return backoff + clock_monotonic_ns() / 1000 % (backoff / 4);
}

static bool failed_to_connect(CURLcode result)
{
    return result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_CONNECT ||
           result == CURLE_SSL_CONNECT_ERROR;
}

/* A server that is down is waited for once, and not again for each region of a long list. */
static bool is_worth_retrying(const struct http *http, CURLcode result, long status)
{
    if (failed_to_connect(result))
        return !http->unreachable;
    if (status >= 400)
        return status == 408 || status == 409 || status == 429 || status >= 500;
    return result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR ||
           result == CURLE_SEND_ERROR || result == CURLE_PARTIAL_FILE || result == CURLE_HTTP2 ||
           result == CURLE_HTTP2_STREAM;
}

static void attempt_ended(struct http_transfer *transfer, CURLcode result)
{
    struct http *http = transfer->http;
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    bool remote = transfer->refused_sockets > 0 && transfer->sockets == 0;
    uint64_t delay = retry_delay_ms(transfer);
    curl_multi_remove_handle(http->multi, transfer->easy);

    if (!remote && is_worth_retrying(http, result, status) &&
        transfer->attempts < HTTP_MAX_ATTEMPTS && now_ms() + delay < transfer->deadline_ms) {
        timer_start(transfer->next_attempt, delay);
        return;
    }
    http->unreachable = failed_to_connect(result);
    if (remote)
        snprintf(transfer->failure, sizeof(transfer->failure), "qmodel.url: %s", QMODEL_NEEDS_TLS);
    else if (result == CURLE_WRITE_ERROR)
        snprintf(transfer->failure, sizeof(transfer->failure), "the response is over %llu bytes",
                 HTTP_MAX_RESPONSE);
    else if (!transfer->failure[0])
        snprintf(transfer->failure, sizeof(transfer->failure), "%s", curl_easy_strerror(result));
    transfer_finish(transfer, result == CURLE_OK ? status : 0);
}

static void advance(struct http *http, curl_socket_t fd, int events)
{
    int ignored;
    curl_multi_socket_action(http->multi, fd, events, &ignored);
    for (CURLMsg *ended; (ended = curl_multi_info_read(http->multi, &ignored));) {
        char *transfer;
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &transfer);
        attempt_ended((struct http_transfer *)transfer, ended->data.result);
    }
}

static void connection_ready(void *context, uint32_t events)
{
    const struct connection *connection = context;
    advance(connection->http, connection->fd,
            (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                (events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                (events & EPOLLERR ? CURL_CSELECT_ERR : 0));
}

static int watch_socket(CURL *easy UNUSED, curl_socket_t fd, int what, void *context, void *known)
{
    struct http *http = context;
    struct connection *connection = known;
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    if (what == CURL_POLL_REMOVE) {
        if (connection)
            watch_free(connection->watch);
        free(connection);
    } else if (connection) {
        watch_set(connection->watch, events);
    } else {
        connection = NEW(struct connection);
        *connection = (struct connection){
            http, watch_new(http->loop, fd, events, connection_ready, connection), fd};
        curl_multi_assign(http->multi, fd, connection);
    }
    return 0;
}

static void timer_due(void *http)
{
    advance(http, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi UNUSED, long delay_ms, void *context)
{
    struct http *http = context;
    if (delay_ms < 0)
        timer_stop(http->timer);
    else
        timer_start(http->timer, (uint64_t)delay_ms);
    return 0;
}

static size_t receive(char *data, size_t one UNUSED, size_t length, void *context)
{
    struct buffer *response = context;
    if (length > HTTP_MAX_RESPONSE - response->length)
        return 0;
    buffer_append(response, data, length);
    return length;
}

/* libcurl calls this for each address that the name has, before it connects. */
static curl_socket_t open_loopback_socket(void *context, curlsocktype purpose UNUSED,
                                          struct curl_sockaddr *address)
{
    struct http_transfer *transfer = context;
    if (!socket_address_is_loopback(&address->addr)) {
        transfer->refused_sockets++;
        return CURL_SOCKET_BAD;
    }
    transfer->sockets++;
    return socket(address->family, address->socktype, address->protocol);
}

/* No redirect is followed and no proxy is used, so the key and the text go to this URL alone. */
static bool set_up_prototype(struct http *http, const struct http_plan *plan)
{
    CURL *prototype = http->prototype;
    for (const char *const *header = plan->headers; *header; header++) {
        struct curl_slist *longer = curl_slist_append(http->headers, *header);
        if (!longer)
            return false;
        http->headers = longer;
    }
    if (plan->ca_file && (curl_easy_setopt(prototype, CURLOPT_CAINFO, plan->ca_file) ||
                          curl_easy_setopt(prototype, CURLOPT_CAPATH, NULL)))
        return false;
    if (strncasecmp(plan->url, "https://", strlen("https://")) != 0 &&
        curl_easy_setopt(prototype, CURLOPT_OPENSOCKETFUNCTION, open_loopback_socket))
        return false;
    return !curl_easy_setopt(prototype, CURLOPT_URL, plan->url) &&
           !curl_easy_setopt(prototype, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(prototype, CURLOPT_PROTOCOLS_STR, "http,https") &&
           !curl_easy_setopt(prototype, CURLOPT_HTTPHEADER, http->headers) &&
           !curl_easy_setopt(prototype, CURLOPT_USERAGENT, "carrel/" CARREL_VERSION) &&
           !curl_easy_setopt(prototype, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(prototype, CURLOPT_QUICK_EXIT, 1L) && /* never wait for the resolver */
           !curl_easy_setopt(prototype, CURLOPT_WRITEFUNCTION, receive);
}

struct http *http_new(struct loop *loop, const struct http_plan *plan, struct error *err)
{
    struct http *http = NEW(struct http);
    *http = (struct http){.loop = loop, .plan = *plan, .timer = timer_new(loop, timer_due, http)};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(http->multi = curl_multi_init()) ||
        !(http->prototype = curl_easy_init()) || !set_up_prototype(http, plan)) {
        error_set(err, "cannot set up libcurl");
        http_free(http);
        return NULL;
    }
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
    return http;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    for (struct http_transfer *transfer = LIST_FIRST(&http->transfers), *next; transfer;
         transfer = next) {
        next = LIST_NEXT(transfer, link);
        transfer_free(transfer);
    }
    curl_easy_cleanup(http->prototype);
    curl_multi_cleanup(http->multi);
    curl_slist_free_all(http->headers);
    curl_global_cleanup();
    timer_free(http->timer);
    free(http);
}

void http_post(struct http *http, uint32_t id, const struct buffer *body, uint64_t deadline_ns)
{
    struct http_transfer *transfer = NEW(struct http_transfer);
    transfer->http = http;
    transfer->id = id;
    transfer->deadline_ms = deadline_ns / NS_PER_MS;
    transfer->next_attempt = timer_new(http->loop, transfer_attempt, transfer);
    /* Without a handle these do nothing, and the first attempt reports it. */
    transfer->easy = curl_easy_duphandle(http->prototype);
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(transfer->easy, CURLOPT_WRITEDATA, &transfer->response);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE, (long)body->length);
    curl_easy_setopt(transfer->easy, CURLOPT_COPYPOSTFIELDS, body->data);
    LIST_INSERT_HEAD(&http->transfers, transfer, link);
    timer_start(transfer->next_attempt, 0);
}

void http_cancel(struct http *http, uint32_t id)
{
    struct http_transfer *transfer;
    LIST_FOREACH(transfer, &http->transfers, link) {
        if (transfer->id == id) {
            transfer_free(transfer);
            return;
        }
    }
}
