/* The browser's part of a saved login. messages.h describes both verbs. */
#include "guest/page/model/storage.h"
#include "guest/page/verbs/verb.h"

/* *total counts the bytes of all blobs. */
static enum page_status send_blob(const struct page_request *request, const struct buffer *blob,
                                  size_t most, size_t *total)
{
    *total += blob->length;
    if (blob->length > most || *total > PAGE_MAX_LOGIN)
        return PAGE_TOO_LONG;
    request_send(request, PAGE_BLOB, blob->data, blob->length);
    return PAGE_OK;
}

static enum page_status export_cookies(const struct page_request *request, size_t *total)
{
    AUTO_JSON json_t *result = NULL;
    enum page_status status =
        browser_call(request->browser, NULL, "Storage.getCookies", NULL, &result);
    if (status)
        return status;
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, json_object_get(result, "cookies"));
    return json_array_size(json_object_get(result, "cookies")) > PAGE_MAX_LOGIN_ITEMS
               ? PAGE_TOO_LONG
               : send_blob(request, &text, PAGE_MAX_LOGIN_COOKIES, total);
}

static enum page_status export_storage(const struct page_request *request, size_t *total)
{
    struct browser *browser = request->browser;
    AUTO_JSON json_t *origins = browser->origins ? json_copy(browser->origins) : json_object();
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(request->params, "origins"), index, item) {
        if (json_object_size(origins) < PAGE_MAX_LOGIN_ITEMS)
            json_object_set_new(origins, json_string_value(item), json_true());
    }
    const char *origin;
    json_object_foreach(origins, origin, item) {
        AUTO_BUFFER struct buffer blob = {0};
        buffer_format(&blob, "%s ", origin);
        size_t empty = blob.length;
        enum page_status status = storage_read(browser, origin, &blob);
        if (!status && blob.length > empty)
            status = send_blob(request, &blob, PAGE_MAX_SCREENSHOT, total);
        if (status && status != PAGE_WRONG_ORIGIN)
            return status;
    }
    return PAGE_OK;
}

static enum page_status verb_export_login(struct page_request *request)
{
    size_t total = 0;
    enum page_status status = export_cookies(request, &total);
    if (status)
        return status;
    if (!(status = storage_begin(request->browser)))
        status = export_storage(request, &total);
    storage_end(request->browser);
    return status;
}

static enum page_status set_cookies(struct browser *browser, json_t *cookies)
{
    return browser_call(browser, NULL, "Storage.setCookies", json_pack("{so}", "cookies", cookies),
                        NULL);
}

/* Chromium takes all or none, and a newer one may refuse a cookie that an older one kept. */
static enum page_status import_cookies(struct browser *browser, json_t *cookies,
                                       json_int_t *refused)
{
    enum page_status status = cookies ? set_cookies(browser, json_incref(cookies)) : PAGE_OK;
    if (status != PAGE_FAILED)
        return status;
    size_t index;
    json_t *cookie;
    json_array_foreach(cookies, index, cookie) {
        status = set_cookies(browser, json_pack("[O]", cookie));
        if (status && status != PAGE_FAILED)
            return status;
        *refused += status == PAGE_FAILED;
    }
    return PAGE_OK;
}

static enum page_status import_storage(struct browser *browser, json_t *storage,
                                       json_int_t *refused)
{
    const char *origin;
    const json_t *text;
    json_object_foreach(storage, origin, text) {
        enum page_status status = storage_replace(browser, origin, json_string_value(text));
        if (status && status != PAGE_FAILED && status != PAGE_WRONG_ORIGIN)
            return status;
        *refused += status != PAGE_OK;
    }
    return PAGE_OK;
}

static enum page_status verb_import_login(struct page_request *request)
{
    struct browser *browser = request->browser;
    json_t *storage = json_object_get(request->params, "storage");
    json_int_t refused = 0;
    enum page_status status =
        import_cookies(browser, json_object_get(request->params, "cookies"), &refused);
    if (!status && json_object_size(storage) > 0) {
        if (!(status = storage_begin(browser)))
            status = import_storage(browser, storage, &refused);
        storage_end(browser);
    }
    json_object_set_new(request->result, "refused_items", json_integer(refused));
    return status;
}

const struct verb login_verbs[] = {
    {"export_login", verb_export_login, OTHER},
    {"import_login", verb_import_login, OTHER},
    {0},
};
