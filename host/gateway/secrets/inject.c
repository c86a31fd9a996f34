#include "host/gateway/secrets/inject.h"

#include <string.h>

#include "base/alloc.h"
#include "host/gateway/report.h"
#include "host/gateway/secrets/encoding.h"
#include "host/gateway/secrets/sigv4.h"
#include "host/gateway/secrets/swap.h"
#include "host/gateway/site.h"
#include "host/spec/egress/credentials.h"
#include "host/spec/egress/totp.h"

static bool applies(const struct connection *connection, const struct credential *credential)
{
    return credential->place != PLACE_NONE && strcmp(credential->host, connection->host) == 0 &&
           (!credential->port || credential->port == connection->port) &&
           egress_paths_cover(credential->paths, connection->path);
}

static bool is_signed_for(const struct http_head *head, const struct credential *credential,
                          struct sigv4_scope *scope)
{
    return sigv4_read_scope(head, credential_placeholder(credential->name).text, scope);
}

static bool needs_body(const struct http_head *head, const struct credential *credential)
{
    struct sigv4_scope scope;
    switch (credential->place) {
    case PLACE_FORM_FIELD:
        return body_is_form(head);
    case PLACE_JSON_FIELD:
        return body_is_json(head);
    case PLACE_AWS:
        return is_signed_for(head, credential, &scope) && !http_get(head, SIGV4_PAYLOAD_FIELD);
    default:
        return false;
    }
}

bool inject_needs_body(const struct connection *connection, const struct http_head *head)
{
    const struct egress *egress = &connection->gateway->egress;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (applies(connection, credential) && needs_body(head, credential))
            return head->length <= INJECT_MAX_BODY;
    }
    return false;
}

static int record_use(struct connection *connection, const char *name, const char *place)
{
    return record(connection, "credential", json_pack("{ssss}", "name", name, "place", place));
}

/* Call this once the request is known to use the credential, and before any of it is sent. */
static int approve_use(struct connection *connection, const struct credential *credential,
                       const char *secret)
{
    const char *name = credential->name;
    if (!connection_is_secure(connection))
        return refuse(connection, REFUSED_CLEARTEXT,
                      "credential %s needs https, or a connect_to on this host's loopback", name);
    if (!secret)
        return refuse(connection, REFUSED_NO_SECRET, "credential %s has not been renewed", name);
    return record_use(connection, name, credential_place_names[credential->place]);
}

static bool swap_in_body(struct http_reader *request, enum credential_place place,
                         const struct swap *swap)
{
    struct http_head *head = &request->head;
    if (!request->complete || request->body.length > INJECT_MAX_BODY ||
        !(place == PLACE_FORM_FIELD ? swap_form_field : swap_json_field)(head, &request->body,
                                                                         swap))
        return false;
    http_frame(head, HTTP_BODY_SIZED, request->body.length);
    return true;
}

static bool swap_in_place(struct http_reader *request, const struct credential *credential,
                          const char *secret)
{
    enum credential_place place = credential->place;
    struct placeholder placeholder = credential_placeholder(credential->name);
    struct swap swap = {credential->field, placeholder.text, secret};
    if (place == PLACE_HEADER)
        return swap_header(&request->head, &swap, credential->format);
    if (place == PLACE_COOKIE)
        return swap_cookie(&request->head, &swap);
    return swap_in_body(request, place, &swap);
}

/* A placeholder is no secret, so any page could put it in a form or a URL. */
static bool is_cross_site(const struct connection *connection, const struct http_head *head,
                          const struct credential *credential)
{
    return site_is_crossed(head, connection->host, credential->origins);
}

static void report_cross_site(struct connection *connection, const struct credential *credential)
{
    AUTO_FREE char *cause =
        alloc_format("a page of another site sent the placeholder of %s, which was not swapped; to "
                     "allow that page, list it in the credential's origins",
                     credential->name);
    report(connection, REFUSED_CROSS_SITE, cause);
}

/* What takes the placeholder's place, which is never a seed. NULL if there is none now. Free it. */
static char *secret_to_send(struct vault *vault, const struct credential *credential)
{
    if (credential->source.form != SECRET_TOTP)
        return vault_get(vault, credential->name);
    AUTO_FREE char *secret = vault_get(vault, credential->name);
    struct totp totp;
    if (!secret || totp_parse(secret, &totp, &(struct error){0}))
        return NULL;
    return alloc_text(totp_code_at(&totp, (uint64_t)time(NULL)).text);
}

static void note_code(struct echo *echo, const struct credential *credential, const char *code)
{
    if (!echo->codes)
        echo->codes = json_object();
    json_object_set_new(echo->codes, credential_placeholder(credential->name).text,
                        json_string(code));
}

static int inject_secret(struct connection *connection, struct http_reader *request,
                         const struct credential *credential, struct echo *echo)
{
    if (is_cross_site(connection, &request->head, credential)) {
        if (swap_in_place(request, credential, credential_placeholder(credential->name).text))
            report_cross_site(connection, credential);
        return 0;
    }
    AUTO_FREE char *secret = secret_to_send(connection->gateway->vault, credential);
    if (!swap_in_place(request, credential, secret ? secret : ""))
        return 0;
    if (secret && credential->source.form == SECRET_TOTP)
        note_code(echo, credential, secret);
    return approve_use(connection, credential, secret);
}

/* What the signature says of the body. Returns a string to free, or refuses. */
static char *payload_of(struct connection *connection, const struct http_reader *request,
                        const struct sigv4_scope *scope)
{
    const char *declared = http_get(&request->head, SIGV4_PAYLOAD_FIELD);
    if (declared)
        return alloc_text(declared);
    if (request->complete) {
        char hash[SIGV4_HEX_SIZE];
        sigv4_hash(request->body.data, request->body.length, hash);
        return alloc_text(hash);
    }
    if (sigv4_is_s3(scope))
        return alloc_text("UNSIGNED-PAYLOAD");
    refuse(connection, REFUSED_SIGNING, "a body over 1 MiB needs an x-amz-content-sha256 header");
    return NULL;
}

static int check_scope(struct connection *connection, const struct credential *credential,
                       const struct sigv4_scope *scope)
{
    const struct aws_scope *aws = &credential->aws;
    if ((!aws->region || strcmp(aws->region, scope->region) == 0) &&
        (!aws->service || strcmp(aws->service, scope->service) == 0))
        return 0;
    return refuse(connection, REFUSED_SIGNING, "credential %s is not for service %s in region %s",
                  credential->name, scope->service, scope->region);
}

static int inject_signature(struct connection *connection, struct http_reader *request,
                            const struct credential *credential, const struct sigv4_scope *scope,
                            struct aws_chunks *chunks)
{
    AUTO_FREE char *secret = vault_get(connection->gateway->vault, credential->name);
    AUTO_FREE char *payload = payload_of(connection, request, scope);
    if (!payload || check_scope(connection, credential, scope) ||
        approve_use(connection, credential, secret))
        return -1;
    AUTO_JSON json_t *parts = json_loads(secret, 0, NULL);
    struct aws_keys keys = {.id = json_text_at(parts, "AccessKeyId", ""),
                            .secret = json_text_at(parts, "SecretAccessKey", ""),
                            .token = json_text_at(parts, "SessionToken", "")};
    chunks->chain = sigv4_sign(&request->head, &keys, scope, payload, time(NULL));
    chunks->wanted = strncmp(payload, AWS_CHUNKS_PAYLOAD, strlen(AWS_CHUNKS_PAYLOAD)) == 0;
    return 0;
}

static int release_cookies(struct connection *connection, struct http_head *head, struct echo *echo)
{
    struct cookie_site site = {connection->host, connection_is_secure(connection)};
    echo->cookies = jar_release(connection->gateway->jar, &site, head);
    for (size_t i = 0; i < json_array_size(echo->cookies); i++) {
        if (record_use(connection, json_text_at(json_array_get(echo->cookies, i), "name", ""),
                       "held_cookie"))
            return -1;
    }
    return 0;
}

static void note_guest_words(struct connection *connection, const struct http_reader *request,
                             struct buffer *words)
{
    const struct http_head *head = &request->head;
    form_decode(words, head->target, strlen(head->target));
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++) {
        if (!http_field_is(field, "Cookie"))
            form_decode(words, field->value, strlen(field->value));
    }
    if (request->body.length > 0)
        form_decode(words, (const char *)request->body.data, request->body.length);
    AUTO_FREE char *name = jar_find_token(connection->gateway->jar, buffer_text(words));
    if (!name)
        return;
    AUTO_FREE char *cause = alloc_format(
        "the token of the held cookie '%.64s' was sent outside Cookie; if the site needs "
        "its value in a page, list it in the credential's pass_cookies",
        name);
    report(connection, REFUSED_STRAY_TOKEN, cause);
}

/* The base64 of the request's Basic credentials, or NULL. Free it. */
static char *basic_login(const struct http_head *head)
{
    const char *value = http_get(head, "Authorization");
    size_t prefix = strlen("Basic ");
    return value && strncasecmp(value, "Basic ", prefix) == 0 ? alloc_text(value + prefix) : NULL;
}

static int inject_secrets(struct connection *connection, struct http_reader *request,
                          struct echo *echo)
{
    AUTO_FREE char *before = basic_login(&request->head);
    const struct egress *egress = &connection->gateway->egress;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (applies(connection, credential) && credential->place != PLACE_AWS &&
            inject_secret(connection, request, credential, echo))
            return -1;
    }
    AUTO_FREE char *after = basic_login(&request->head);
    if (before && after && strcmp(before, after) != 0) {
        echo->guest_login = alloc_text(before);
        echo->sent_login = alloc_text(after);
    }
    return 0;
}

/* A secret could not be found in an answer that is compressed, or that comes a range at a time. */
static void ask_for_plain_answer(struct http_head *head)
{
    http_set(head, "Accept-Encoding", "identity");
    http_remove(head, "Range");
    http_remove(head, "If-Range");
    http_remove(head, "Request-Range");
    http_remove(head, "Sec-WebSocket-Extensions");
}

/* The `aws` credential whose placeholder the request is signed with, or NULL. */
static const struct credential *find_signer(const struct connection *connection,
                                            const struct http_head *head, struct sigv4_scope *scope)
{
    const struct egress *egress = &connection->gateway->egress;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (applies(connection, credential) && credential->place == PLACE_AWS &&
            is_signed_for(head, credential, scope))
            return credential;
    }
    return NULL;
}

int inject_credentials(struct connection *connection, struct http_reader *request,
                       struct echo *echo, struct aws_chunks *chunks)
{
    if (!echo_is_possible(echo))
        return 0;
    note_guest_words(connection, request, &echo->guest_words);
    if (release_cookies(connection, &request->head, echo) ||
        inject_secrets(connection, request, echo))
        return -1;
    struct sigv4_scope scope;
    const struct credential *signer = find_signer(connection, &request->head, &scope);
    if (signer && is_cross_site(connection, &request->head, signer)) {
        report_cross_site(connection, signer);
        signer = NULL;
    }
    echo->spares_objects = signer && sigv4_is_s3(&scope) && !echo_is_possible_beyond_aws(echo);
    if (!echo->spares_objects)
        ask_for_plain_answer(&request->head);
    /* A signature covers all the other edits, so it comes last. */
    return signer ? inject_signature(connection, request, signer, &scope, chunks) : 0;
}
