#include "guest/page/verbs/verb.h"

#include "guest/page/model/launch.h"
#include "guest/page/transport/cdp.h"

enum page_status request_begin(const struct page_request *request)
{
    struct browser *browser = request->browser;
    enum page_status status = browser->policy ? browser_ready(browser) : PAGE_FAILED;
    cdp_set_deadline(&browser->pipe, (uint64_t)json_integer_at(request->params, "timeout_ms",
                                                               (int64_t)browser->request_ms));
    return status;
}

void request_send(const struct page_request *request, enum page_message type, const void *data,
                  size_t length)
{
    /* If the connection has been reset, the next read says so. */
    struct error ignored;
    message_send(request->connection,
                 &(struct message){.type = type, .id = request->id, .data = data, .length = length},
                 &ignored);
}

enum page_status request_send_picture(const struct page_request *request, const json_t *picture)
{
    if (!json_is_string(picture))
        return PAGE_FAILED;
    if (json_string_length(picture) > PAGE_MAX_SCREENSHOT)
        return PAGE_TOO_LONG;
    request_send(request, PAGE_BLOB, json_string_value(picture), json_string_length(picture));
    return PAGE_OK;
}

json_t *request_judge(void *context, const json_t *query)
{
    const struct page_request *request = context;
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, query);
    request_send(request, PAGE_QUERY, text.data, text.length);
    AUTO_BUFFER struct buffer storage = {0};
    struct message answer;
    struct error ignored;
    if (message_receive(request->connection, PAGE_MAX_UPLOAD, &storage, &answer, &ignored) <= 0 ||
        answer.type != PAGE_VERDICTS)
        return NULL;
    return json_parse(answer.data, answer.length, &ignored);
}
