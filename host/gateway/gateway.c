#include "host/gateway/gateway.h"

#include <string.h>

#include "host/gateway/secrets/encrypted_state.h"
#include "host/gateway/tls/hello.h"

static int read_settings(struct gateway *gateway, const struct message *start, struct error *err)
{
    size_t fixed = sizeof(gateway->start);
    if (start->length < fixed)
        return error_set(err, "the gateway's settings are cut off");
    memcpy(&gateway->start, start->data, fixed);
    gateway->start.time_scale = MAX(gateway->start.time_scale, 1);
    AUTO_JSON json_t *spec =
        json_parse((const char *)start->data + fixed, start->length - fixed, err);
    if (!spec || spec_check_egress(spec, "", err))
        return error_wrap(err, "the gateway's settings");
    gateway->egress = egress_from(spec);
    gateway->byte_rate.per_second = gateway->egress.egress_limits.bytes_per_second;
    return 0;
}

static int restore_state(struct gateway *gateway, const struct buffer *saved, struct error *err)
{
    AUTO_JSON json_t *state = NULL;
    if (saved->length > 0 && state_decrypt(gateway->start.key, saved, &state, err))
        return -1;
    gateway->jar = jar_new(&gateway->egress, json_object_get(state, "cookies"));
    jar_restore_guards(gateway->jar, json_object_get(state, "guards"));
    gateway->authority = authority_new(json_text_at(state, "authority", NULL), err);
    return gateway->authority ? 0 : -1;
}

int gateway_start(struct gateway *gateway, const struct message *start, const struct buffer *saved,
                  struct error *err)
{
    /* Threads may still be using OpenSSL when main returns. */
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        return error_set(err, "cannot start OpenSSL");
    pthread_mutex_init(&gateway->saving, NULL);
    gateway->vault = vault_new();
    if (read_settings(gateway, start, err) || restore_state(gateway, saved, err))
        return -1;
    gateway->trust = trust_new(&gateway->egress, err);
    gateway->resolver = gateway->trust ? resolver_new(err) : NULL;
    if (!gateway->resolver)
        return -1;
    gateway->hello_context = hello_context_new();
    return gateway->hello_context ? 0 : error_set(err, "cannot set up TLS");
}

int gateway_save(struct gateway *gateway, struct error *err)
{
    AUTO_BUFFER struct buffer encrypted = {0};
    /* Held until it is sent, so that an older state never overtakes a newer. */
    pthread_mutex_lock(&gateway->saving);
    AUTO_JSON json_t *state =
        json_pack("{sssoso}", "authority", authority_saved(gateway->authority), "cookies",
                  jar_save(gateway->jar), "guards", jar_save_guards(gateway->jar));
    int result = state_encrypt(gateway->start.key, state, &encrypted, err);
    if (result == 0)
        supervisor_send(gateway->supervisor, GATEWAY_STATE, 0, encrypted.data, encrypted.length);
    pthread_mutex_unlock(&gateway->saving);
    return result;
}
