#include "vmm/session/remote/helper/s3.h"

#include <openssl/evp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define ATTEMPTS 4
#define FIRST_PAUSE_MS 250
#define SLOWEST_BYTES_PER_SECOND 1024L

struct transfer {
    int fd;
    uint64_t at;
    int failure; /* an errno of ours */
};

int s3_open(struct s3 *s3, json_t *settings, int staging, struct error *err)
{
    const char *url = json_text_at(json_object_get(settings, "store"), "url", "");
    const char *host = strstr(url, "://");
    const char *bucket = host ? strchr(host + 3, '/') : NULL;
    if (!bucket || !(s3->curl = curl_easy_init()))
        return error_set(err, "cannot use the URL '%s'", url);
    const char *rest = strchrnul(bucket + 1, '/');
    s3->bucket_url = alloc_format("%.*s", (int)(rest - url), url);
    s3->prefix = *rest ? alloc_format("%s/", rest + 1) : alloc_text("");
    s3->settings = json_incref(settings);
    s3->staging = staging;
    return 0;
}

void s3_close(struct s3 *s3)
{
    curl_easy_cleanup(s3->curl);
    json_decref(s3->settings);
    free(s3->bucket_url);
    free(s3->prefix);
}

static size_t on_send(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    ssize_t got = pread(transfer->fd, data, size * count, (off_t)transfer->at);
    transfer->at += (uint64_t)MAX(got, 0);
    return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

static size_t on_receive(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    errno = EFBIG;
    if (transfer->fd >= 0 && (transfer->at > STORE_MAX_OBJECT ||
                              fd_write_at(transfer->fd, data, size * count, transfer->at))) {
        transfer->failure = errno;
        return 0;
    }
    transfer->at += size * count;
    return size * count;
}

static int on_progress(void *context, curl_off_t to_fetch, curl_off_t fetched, curl_off_t to_send,
                       curl_off_t sent)
{
    const struct s3 *s3 = context;
    if (to_send > 0)
        s3->report(STORE_SENDING, (uint64_t)sent, (uint64_t)to_send);
    else if (fetched > 0)
        s3->report(STORE_FETCHING, (uint64_t)fetched, (uint64_t)to_fetch);
    return 0;
}

/* A negative `fd` is no body. */
static int hash_body(int fd, char hex[65], uint64_t *size)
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
        text_hex(hex, block, 32);
    return ok ? 0 : -1;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
                                     const char *value)
{
    AUTO_FREE char *line = value ? alloc_format("%s: %s", name, value) : NULL;
    return line ? curl_slist_append(headers, line) : headers;
}

static void configure(const struct s3 *s3, const struct s3_request *request)
{
    CURL *curl = s3->curl;
    const json_t *store = json_object_get(s3->settings, "store");
    long patience = (long)MAX(json_integer_at(s3->settings, "timeout_ms", 0) / 1000, 1);
    AUTO_FREE char *signing =
        alloc_format("aws:amz:%s:s3", json_text_at(store, "region", "us-east-1"));
    AUTO_FREE char *url =
        alloc_format("%s/%s%s%s", s3->bucket_url, request->key, request->query ? "?" : "",
                     request->query ? request->query : "");
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing);
    curl_easy_setopt(curl, CURLOPT_USERNAME, json_text_at(s3->settings, "key_id", ""));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, json_text_at(s3->settings, "secret", ""));
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, SLOWEST_BYTES_PER_SECOND);
    if (json_object_get(store, "ca_file"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, json_text_at(store, "ca_file", ""));
}

/* Returns the HTTP status; 0 if there was none but another try may get one; or -1. */
static long attempt(struct s3 *s3, struct s3_request *request, struct error *err)
{
    CURL *curl = s3->curl;
    bool sends = strcmp(request->method, "PUT") == 0;
    struct transfer out = {.fd = s3->staging};
    struct transfer in = {.fd = sends ? -1 : s3->staging};
    char hash[65];
    uint64_t size = 0;
    if (hash_body(sends ? s3->staging : -1, hash, &size) || (!sends && ftruncate(s3->staging, 0)))
        return error_errno(err, "cannot stage it");

    struct curl_slist *headers = add_header(NULL, "x-amz-content-sha256", hash);
    headers =
        add_header(headers, "x-amz-security-token", json_text_at(s3->settings, "token", NULL));
    if (request->version)
        headers = add_header(headers, *request->version ? "If-Match" : "If-None-Match",
                             *request->version ? request->version : "*");
    configure(s3, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &in);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, s3);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (sends) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
        curl_easy_setopt(curl, CURLOPT_READDATA, &out);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)size);
    }
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    errno = in.failure;
    if (in.failure)
        return error_errno(err, "cannot stage it");
    if (code != CURLE_OK) {
        error_set(err, "%s", curl_easy_strerror(code));
        return code == CURLE_OPERATION_TIMEDOUT ? -1 : 0;
    }
    long status = 0;
    struct curl_header *etag = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
        text_escape(request->etag, sizeof(request->etag), etag->value, strlen(etag->value));
    error_set(err, "HTTP %ld%s", status,
              status == 403 ? "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" : "");
    return status;
}

enum store_outcome s3_perform(struct s3 *s3, struct s3_request *request, struct error *err)
{
    long status = attempt(s3, request, err);
    for (int i = 1;
         i < ATTEMPTS && !request->version && (status == 0 || status == 429 || status >= 500);
         i++) {
        poll(NULL, 0, FIRST_PAUSE_MS << (i - 1));
        status = attempt(s3, request, err);
    }
    if (status >= 200 && status < 300)
        return STORE_OK;
    if (request->version &&
        (status == 409 || status == 412 || (status == 404 && *request->version)))
        return STORE_CONFLICT;
    return status == 404 && strcmp(request->method, "PUT") != 0 ? STORE_MISSING : STORE_FAILED;
}
