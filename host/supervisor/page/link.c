#include "host/supervisor/page/link.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/network/network.h"

#define START_MS 30000
#define REQUEST_MS 30000
#define GRACE_MS 2000 /* for the guest to report its own timeout */
#define BUSY_MS 3000
/* Not scaled: it waits for a page's timers, and those keep real time on any host. */
#define QUIET_MS 100

struct exchange {
    struct page_order order;
    TAILQ_ENTRY(exchange) link;
};

struct page_session {
    struct session *session;
    struct channel *channel;
    int fd; /* the channel's */
    TAILQ_HEAD(, exchange) queue;
    struct timer *next, *deadline;
    int64_t next_handle;
    bool browser_answers;
    struct wording wording;

    /* Of the first in the queue, once it has been sent. */
    bool sent;
    uint32_t id;
    struct network_counters counters_before;
    struct buffer *blobs;
    size_t blob_count, blob_bytes;
};

void page_order_free(struct page_order *order)
{
    json_decref(order->request);
    while (order->upload_count)
        fd_close(&order->uploads[--order->upload_count]);
}

static void conclude(struct exchange *exchange, struct page_reply *reply)
{
    exchange->order.done(exchange->order.context, reply);
    page_order_free(&exchange->order);
    free(exchange);
}

static void finish(struct page_session *link, enum page_status status, const json_t *result)
{
    struct exchange *exchange = TAILQ_FIRST(&link->queue);
    struct page_reply reply = {status, result, link->blobs, link->blob_count};
    TAILQ_REMOVE(&link->queue, exchange, link);
    link->sent = false;
    link->blobs = NULL;
    link->blob_count = link->blob_bytes = 0;
    timer_stop(link->deadline);
    timer_start(link->next, 0);

    conclude(exchange, &reply);
    for (size_t i = 0; i < reply.blob_count; i++)
        buffer_free(&reply.blobs[i]);
    free(reply.blobs);
}

static void disconnect(struct page_session *link)
{
    channel_free(link->channel);
    link->channel = NULL;
    link->browser_answers = false;
}

/* Whatever else the guest sends on this connection could be taken for the next answer. */
static void break_off(struct page_session *link, enum page_status status, const char *why)
{
    disconnect(link);
    if (!link->sent)
        return;
    session_log(link->session, "the browser's driver %s", why);
    finish(link, status, NULL);
}

/* The guest knows which requests the action caused. Only the gateway knows what it refused. */
static enum page_status explain(const struct page_session *link, enum page_status status,
                                const json_t *result)
{
    struct network_counters now = network_counters(link->session);
    bool went_wrong =
        (status == PAGE_UNREACHABLE && !json_true_at(result, "local")) ||
        ((status == PAGE_OK || status == PAGE_HTTP_ERROR) && json_true_at(result, "refused"));
    if (json_true_at(result, "wrote") &&
        now.blocked_writes > link->counters_before.blocked_writes &&
        (went_wrong || (status == PAGE_OK && TAILQ_FIRST(&link->queue)->order.is_action)))
        return PAGE_BLOCKED_WRITE;
    return went_wrong && now.blocked > link->counters_before.blocked ? PAGE_BLOCKED : status;
}

static void take_result(struct page_session *link, const struct message *message)
{
    struct error ignored;
    AUTO_JSON json_t *result = message->length <= PAGE_MAX_RESULT
                                   ? json_parse(message->data, message->length, &ignored)
                                   : NULL;
    int status = page_word_index(page_status_names, json_text_at(result, "status", NULL));
    if (json_integer_at(result, "version", 1) > PAGE_PROTOCOL_VERSION) {
        break_off(link, PAGE_UNAVAILABLE, "is that of a newer Carrel");
        return;
    }
    if (status < 0 || status > PAGE_FAILED) {
        break_off(link, PAGE_UNAVAILABLE, "sent a malformed result");
        return;
    }
    int64_t next_handle = json_integer_at(result, "next_handle", 0);
    link->next_handle = MAX(link->next_handle, MIN(next_handle, PAGE_MAX_HANDLE));
    link->browser_answers = status != PAGE_CRASHED && status != PAGE_NO_SANDBOX;
    if (status == PAGE_NO_SANDBOX)
        session_log(link->session, "the browser was not started; %s",
                    link_start_advice(PAGE_NO_SANDBOX));
    finish(link, explain(link, (enum page_status)status, result), result);
}

static bool take_blob(struct page_session *link, const struct message *message)
{
    const struct page_order *order = &TAILQ_FIRST(&link->queue)->order;
    link->blob_bytes += message->length;
    if (link->blob_count == order->max_blobs || message->length > order->max_blob_size ||
        link->blob_bytes > MAX(order->max_blob_size, PAGE_MAX_REGIONS_TEXT))
        return false;
    if (!link->blobs)
        link->blobs = alloc_zeroed(order->max_blobs, sizeof(*link->blobs));
    buffer_append(&link->blobs[link->blob_count++], message->data, message->length);
    return true;
}

/* An honest guest has read our last answer before it asks again. */
static bool answer_query(struct page_session *link, const struct message *message)
{
    struct error ignored;
    if (message->length > PAGE_MAX_QUERY || channel_queued(link->channel) > 0)
        return false;
    AUTO_JSON json_t *query = json_parse(message->data, message->length, &ignored);
    json_t *verdicts = wording_judge(&link->wording, query);
    if (verdicts)
        channel_send_json(link->channel, PAGE_VERDICTS, link->id, verdicts);
    return verdicts != NULL;
}

static bool take_other(struct page_session *link, const struct message *message)
{
    return message->type == PAGE_BLOB ? take_blob(link, message)
                                      : message->type == PAGE_QUERY && answer_query(link, message);
}

static void on_message(void *context, struct message *message)
{
    struct page_session *link = context;
    bool expected = link->sent && message->id == link->id;
    if (expected && message->type == PAGE_RESULT)
        take_result(link, message);
    else if (!expected || !take_other(link, message))
        break_off(link, PAGE_UNAVAILABLE, "sent what it was not asked for");
}

static void on_closed(void *context, const char *why)
{
    break_off(context, PAGE_UNAVAILABLE, why ? "broke the protocol" : "hung up");
}

static void on_deadline(void *context)
{
    break_off(context, PAGE_TIMEOUT, "did not answer in time");
}

static json_t *local_hosts(const struct spec *spec)
{
    json_t *patterns = json_pack("[sss]", "127.0.0.1", "localhost", "*.localhost");
    json_array_extend(patterns, json_object_get(spec->document, "local_hosts"));
    return patterns;
}

static json_t *configuration(const struct page_session *link)
{
    const struct spec *spec = &link->session->tree->spec;
    return json_pack("{sbsOsIsIsIsIsisO*so}", "masking", spec->disclosure != DISCLOSURE_OPEN,
                     "trust", policy_for_guest(link->wording.policy), "first_handle",
                     (json_int_t)link->next_handle, "start_ms", (json_int_t)clock_scaled(START_MS),
                     "request_ms", (json_int_t)clock_scaled(REQUEST_MS), "busy_ms",
                     (json_int_t)clock_scaled(BUSY_MS), "quiet_ms", QUIET_MS, "browser",
                     spec->browser.document, "local_hosts", local_hosts(spec));
}

static int connect_if_needed(struct page_session *link, struct error *err)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    if (link->channel)
        return 0;
    vm_prefault(link->session->vm, WORKING_BROWSER);
    int fd = session_connect(link->session, PAGE_PORT, err);
    if (fd < 0)
        return -1;
    link->fd = fd;
    link->channel = channel_new(link->session->tree->loop, fd, PAGE_MAX_SCREENSHOT, &ops, link);
    channel_send_json(link->channel, PAGE_CONFIGURE, 0, configuration(link));
    return 0;
}

static int join_uploads(const struct page_order *order, struct buffer *joined, struct error *err)
{
    AUTO_JSON json_t *sizes = json_array();
    for (size_t i = 0; i < order->upload_count; i++) {
        AUTO_BUFFER struct buffer file = {0};
        if (fd_read_all(order->uploads[i], PAGE_MAX_UPLOAD - joined->length, &file))
            return error_errno(err, "cannot read a file to upload");
        buffer_append(joined, file.data, file.length);
        json_array_append_new(sizes, json_integer((json_int_t)file.length));
    }
    return order->upload_count ? json_object_set(order->request, "sizes", sizes) : 0;
}

static int send_order(struct page_session *link, const struct page_order *order, struct error *err)
{
    AUTO_BUFFER struct buffer files = {0};
    if (join_uploads(order, &files, err))
        return -1;
    /* A guest that answers without reading would have us hold all that we send. */
    if (link->channel && channel_queued(link->channel) > 0)
        disconnect(link);
    if (connect_if_needed(link, err))
        return -1;
    link->id++;
    if (order->upload_count)
        channel_send_data(link->channel, PAGE_BLOB, link->id, files.data, files.length);
    if (order->timeout_ms)
        json_object_set_new(order->request, "timeout_ms",
                            json_integer((json_int_t)order->timeout_ms));
    channel_send_json(link->channel, PAGE_REQUEST, link->id, json_incref(order->request));
    return 0;
}

/* Returns whether the first order may be sent now. */
static bool complete_order(struct page_session *link, const struct page_order *order)
{
    uint64_t wait_ms = 0;
    enum page_status status =
        order->complete ? order->complete(order->context, order->request, &wait_ms) : PAGE_OK;
    if (status)
        finish(link, status, NULL);
    else if (wait_ms)
        timer_start(link->next, wait_ms);
    return !status && !wait_ms;
}

static void send_next(void *context)
{
    struct page_session *link = context;
    const struct exchange *exchange = TAILQ_FIRST(&link->queue);
    if (!exchange || link->sent || !complete_order(link, &exchange->order))
        return;
    struct error err;
    if (send_order(link, &exchange->order, &err)) {
        session_log(link->session, "%s", err.text);
        finish(link, PAGE_UNAVAILABLE, NULL);
        return;
    }
    link->sent = true;
    link->counters_before = network_counters(link->session);
    uint64_t usual = clock_scaled(REQUEST_MS + (link->browser_answers ? 0 : START_MS));
    uint64_t allowed = exchange->order.timeout_ms ? exchange->order.timeout_ms : usual;
    timer_start(link->deadline, allowed + clock_scaled(GRACE_MS));
}

const char *link_start_advice(enum page_status status)
{
    return status == PAGE_NO_SANDBOX
               ? "its sandbox needs a guest kernel with CONFIG_USER_NS, CONFIG_PID_NS and "
                 "CONFIG_NET_NS that lets users make them"
               : "it needs the image 'browser' and about 1 GiB of memory";
}

struct page_session *link_new(struct session *session, int64_t next_handle, struct wording wording)
{
    struct page_session *link = NEW(struct page_session);
    link->wording = wording;
    json_incref(wording.typed);
    link->session = session;
    link->next_handle = next_handle;
    link->next = timer_new(session->tree->loop, send_next, link);
    link->deadline = timer_new(session->tree->loop, on_deadline, link);
    TAILQ_INIT(&link->queue);
    return link;
}

void link_submit(struct page_session *link, const struct page_order *order)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->order = *order;
    if (order->goes_first)
        TAILQ_INSERT_HEAD(&link->queue, exchange, link);
    else
        TAILQ_INSERT_TAIL(&link->queue, exchange, link);
    timer_start(link->next, 0);
}

void link_withdraw(struct page_session *link, const void *asker)
{
    struct exchange *exchange = TAILQ_FIRST(&link->queue);
    if (link->sent)
        exchange = TAILQ_NEXT(exchange, link);
    for (struct exchange *next; exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        if (exchange->order.asker == asker) {
            TAILQ_REMOVE(&link->queue, exchange, link);
            conclude(exchange, &(struct page_reply){.status = PAGE_UNAVAILABLE});
        }
    }
    timer_start(link->next, 0);
}

void link_abandon(struct page_session *link)
{
    disconnect(link);
    while (!TAILQ_EMPTY(&link->queue))
        finish(link, PAGE_UNAVAILABLE, NULL);
}

void link_free(struct page_session *link)
{
    if (!link)
        return;
    link_abandon(link);
    timer_free(link->next);
    timer_free(link->deadline);
    json_decref(link->wording.typed);
    free(link);
}

int link_take_connection(struct page_session *link, struct error *err)
{
    int fd = fcntl(link->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        error_errno(err, "cannot keep the connection to the browser");
    disconnect(link);
    return fd;
}

bool link_has_browser(const struct page_session *link)
{
    return link->browser_answers;
}

int64_t link_next_handle(const struct page_session *link)
{
    return link->next_handle;
}

struct wording *link_wording(struct page_session *link)
{
    return &link->wording;
}
