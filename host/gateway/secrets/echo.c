#include "host/gateway/secrets/echo.h"

#include <string.h>

#include "host/gateway/secrets/cookie_policy.h"

void echo_free(struct echo *echo)
{
    scrubber_free(echo->scrubber);
    free(echo->sent_login);
    free(echo->guest_login);
    buffer_free(&echo->guest_words);
    json_decref(echo->cookies);
    json_decref(echo->codes);
}

static bool is_for_host(const struct echo *echo, const struct credential *credential)
{
    return strcmp(credential->host, echo->connection->host) == 0;
}

static bool host_has_secret(const struct echo *echo, bool counting_aws)
{
    const struct egress *egress = &echo->connection->gateway->egress;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (is_for_host(echo, credential) && (counting_aws || credential->place != PLACE_AWS))
            return true;
    }
    return cookie_is_possible(egress, echo->connection->host) ||
           jar_may_have_earned(echo->connection->gateway->jar, echo->connection->host);
}

bool echo_is_possible(const struct echo *echo)
{
    return host_has_secret(echo, true);
}

bool echo_is_possible_beyond_aws(const struct echo *echo)
{
    return host_has_secret(echo, false);
}

const struct scrubber *echo_scrubber(struct echo *echo)
{
    struct gateway *gateway = echo->connection->gateway;
    uint64_t version = vault_version(gateway->vault) + jar_version(gateway->jar);
    if (echo->scrubber && echo->version == version)
        return echo->scrubber;
    scrubber_free(echo->scrubber);
    echo->scrubber = scrubber_new();
    echo->version = version;

    const struct egress *egress = &echo->connection->gateway->egress;
    for (size_t i = 0; i < egress->credential_count; i++) {
        const struct credential *credential = &egress->credentials[i];
        if (is_for_host(echo, credential))
            vault_add_to_scrubber(gateway->vault, &credential->source, echo->scrubber);
    }
    jar_add_to_scrubber(gateway->jar, echo->connection->host, echo->cookies, echo->scrubber);
    if (echo->sent_login)
        scrubber_add(echo->scrubber, echo->sent_login, echo->guest_login);
    const char *placeholder;
    const json_t *code;
    json_object_foreach(echo->codes, placeholder, code)
        scrubber_add(echo->scrubber, json_string_value(code), placeholder);
    return echo->scrubber;
}
