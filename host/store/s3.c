#include "host/store/s3.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"

#define SLOWEST_BYTES_PER_SECOND 1024L
#define ERROR_BODY_SIZE (64 * KIB)
/* What S3 takes in one request. Carrel 0.1.0 stored a file of up to this size as one object. */
#define MAX_OBJECT (5 * GIB)

struct transfer {
    const struct s3 *s3;
    const struct s3_request *request;
    struct s3_reply *reply;
    uint64_t at; /* in the request's file */
    int failure; /* an errno of ours */
    bool cut_off;
};

int s3_open(struct s3 *s3, json_t *settings, struct error *err)
{
    s3->store = store_settings_from(settings);
    s3->keys = json_incref(json_object_get(settings, "keys"));
    s3->timeout_ms = (uint64_t)json_integer_at(settings, "timeout_ms", 0);
    const char *url = s3->store.url;
    const char *host = strstr(url, "://");
    if (!host || !(s3->curl = curl_easy_init()))
        return error_set(err, "cannot use the URL '%s'", url);
    s3->path = strchrnul(host + strlen("://"), '/');
    s3->origin = alloc_format("%.*s", (int)(s3->path - url), url);
    snprintf(s3->region, sizeof(s3->region), "%s", s3->store.region);
    return 0;
}

void s3_close(struct s3 *s3)
{
    curl_easy_cleanup(s3->curl);
    store_settings_free(&s3->store);
    json_decref(s3->keys);
    free(s3->origin);
}

char *s3_path(const struct s3 *s3, const char *name)
{
    return alloc_format("%s/%s", s3->path, name);
}

void s3_reply_free(struct s3_reply *reply)
{
    buffer_free(&reply->body);
    *reply = (struct s3_reply){0};
}

static bool is_method(const struct s3_request *request, const char *method)
{
    return strcmp(request->method, method) == 0;
}

static size_t on_send(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    ssize_t got = pread(transfer->request->file, data, size * count, (off_t)transfer->at);
    transfer->at += (uint64_t)MAX(got, 0);
    return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

static size_t receive_into_file(struct transfer *transfer, const char *data, size_t length)
{
    errno = EFBIG;
    if (transfer->at > MAX_OBJECT ||
        fd_write_at(transfer->request->file, data, length, transfer->at)) {
        transfer->failure = errno;
        return 0;
    }
    transfer->at += length;
    return length;
}

static size_t on_receive(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const struct s3_request *request = transfer->request;
    long status = 0;
    curl_easy_getinfo(transfer->s3->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2 && request->file >= 0 && is_method(request, "GET"))
        return receive_into_file(transfer, data, size * count);
    struct buffer *body = &transfer->reply->body;
    size_t room = MAX(request->body_limit, ERROR_BODY_SIZE) + 1 - body->length;
    buffer_append(body, data, MIN(size * count, room));
    transfer->cut_off = size * count > room;
    return transfer->cut_off ? 0 : size * count;
}

static int on_progress(void *context, curl_off_t to_fetch, curl_off_t fetched, curl_off_t to_send,
                       curl_off_t sent)
{
    const struct s3 *s3 = ((const struct transfer *)context)->s3;
    if (to_send > 0)
        s3->report(STORE_SENDING, (uint64_t)sent, (uint64_t)to_send);
    else if (fetched > 0)
        s3->report(STORE_FETCHING, (uint64_t)fetched, (uint64_t)to_fetch);
    return 0;
}

/* A negative `fd` is no body. */
static int hash_body(int fd, char hex[DIGEST_DIGITS + 1], uint64_t *size)
{
    uint8_t block[64 * KIB];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    ssize_t got = 0;
    bool ok = hash && EVP_DigestInit(hash, EVP_sha256());
    for (*size = 0; ok && fd >= 0 && (got = pread(fd, block, sizeof(block), (off_t)*size)) > 0;
         *size += (uint64_t)got)
        ok = EVP_DigestUpdate(hash, block, (size_t)got);
    ok = ok && got == 0 && EVP_DigestFinal(hash, block, NULL);
    EVP_MD_CTX_free(hash);
    if (ok)
        text_hex(hex, block, DIGEST_DIGITS / 2);
    return ok ? 0 : -1;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
                                     const char *value)
{
    AUTO_FREE char *line = value && *value ? alloc_format("%s: %s", name, value) : NULL;
    return line ? curl_slist_append(headers, line) : headers;
}

static struct curl_slist *make_headers(const struct s3 *s3, const char *condition, const char *hash)
{
    if (s3->google)
        return add_header(add_header(NULL, "x-goog-content-sha256", hash),
                          "x-goog-if-generation-match", condition && !*condition ? "0" : condition);
    struct curl_slist *headers = add_header(NULL, "x-amz-content-sha256", hash);
    headers =
        add_header(headers, "x-amz-security-token", json_text_at(s3->keys, "SessionToken", NULL));
    return condition && !*condition ? add_header(headers, "If-None-Match", "*")
                                    : add_header(headers, "If-Match", condition);
}

static void configure(struct transfer *transfer)
{
    const struct s3 *s3 = transfer->s3;
    const struct s3_request *request = transfer->request;
    CURL *curl = s3->curl;
    long timeout_seconds = (long)MAX(s3->timeout_ms / 1000, 1);
    AUTO_FREE char *signing = s3->google ? alloc_format("goog:goog:%s:storage", s3->region)
                                         : alloc_format("aws:amz:%s:s3", s3->region);
    AUTO_FREE char *url =
        alloc_format("%s%s%s%s", s3->origin, request->path, request->query ? "?" : "",
                     request->query ? request->query : "");
    AUTO_FREE char *peek = alloc_format("0-%d", S3_PEEK_SIZE - 1);
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing);
    curl_easy_setopt(curl, CURLOPT_USERNAME, json_text_at(s3->keys, "AccessKeyId", ""));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, json_text_at(s3->keys, "SecretAccessKey", ""));
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, SLOWEST_BYTES_PER_SECOND);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
    curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)(request->file < 0));
    if (is_method(request, "GET") && request->file < 0 && !request->query)
        curl_easy_setopt(curl, CURLOPT_RANGE, peek);
    if (s3->store.ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, s3->store.ca_file);
}

static bool read_header(CURL *curl, const char *name, char value[S3_WORD_SIZE])
{
    struct curl_header *header = NULL;
    if (curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return false;
    text_escape(value, S3_WORD_SIZE, header->value, strlen(header->value));
    return true;
}

static void read_reply(const struct s3 *s3, struct s3_reply *reply)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(s3->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(s3->curl, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after_ms = (uint64_t)MIN(MAX(seconds, 0), INT32_MAX) * 1000;
    reply->from_google = read_header(s3->curl, "x-goog-generation", reply->version);
    if (!s3->google)
        read_header(s3->curl, "ETag", reply->version);
    read_header(s3->curl, "x-amz-bucket-region", reply->region);
}

void s3_send(struct s3 *s3, const struct s3_request *request, struct s3_reply *reply,
             struct error *err)
{
    struct transfer transfer = {.s3 = s3, .request = request, .reply = reply};
    bool sends = is_method(request, "PUT");
    char hash[DIGEST_DIGITS + 1];
    uint64_t size = 0;
    s3_reply_free(reply);
    if (hash_body(sends ? request->file : -1, hash, &size) ||
        (!sends && request->file >= 0 && ftruncate(request->file, 0))) {
        reply->status = error_errno(err, "cannot stage it");
        return;
    }
    struct curl_slist *headers = make_headers(s3, request->condition, hash);
    configure(&transfer);
    curl_easy_setopt(s3->curl, CURLOPT_HTTPHEADER, headers);
    if (sends) {
        curl_easy_setopt(s3->curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(s3->curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)size);
    }
    CURLcode code = curl_easy_perform(s3->curl);
    curl_slist_free_all(headers);
    errno = transfer.failure;
    if (transfer.failure) {
        reply->status = error_errno(err, "cannot stage it");
    } else if (code == CURLE_OK || transfer.cut_off) {
        read_reply(s3, reply);
    } else {
        error_set(err, "%s", curl_easy_strerror(code));
        if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
            reply->status = -1;
    }
}
