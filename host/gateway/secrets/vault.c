#include "host/gateway/secrets/vault.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "host/spec/egress/credentials.h"
#include "host/spec/egress/totp.h"

enum {
    VERSIONS_KEPT = 8
};

struct secret {
    char *name;
    char *versions[VERSIONS_KEPT]; /* newest first */
    bool withdrawn;
    struct secret *next;
};

struct vault {
    pthread_mutex_t lock;
    struct secret *secrets;
    atomic_uint_least64_t version;
};

struct vault *vault_new(void)
{
    struct vault *vault = NEW(struct vault);
    pthread_mutex_init(&vault->lock, NULL);
    return vault;
}

static struct secret *find(const struct vault *vault, const char *name)
{
    struct secret *secret = vault->secrets;
    while (secret && strcmp(secret->name, name) != 0)
        secret = secret->next;
    return secret;
}

static void add_version(struct secret *secret, const char *text)
{
    char **versions = secret->versions;
    if (versions[0] && strcmp(versions[0], text) == 0)
        return;
    free(versions[VERSIONS_KEPT - 1]);
    memmove(versions + 1, versions, (VERSIONS_KEPT - 1) * sizeof(*versions));
    versions[0] = alloc_text(text);
}

void vault_set(struct vault *vault, const char *name, const char *secret)
{
    pthread_mutex_lock(&vault->lock);
    struct secret *entry = find(vault, name);
    if (!entry) {
        entry = NEW(struct secret);
        *entry = (struct secret){.name = alloc_text(name), .next = vault->secrets};
        vault->secrets = entry;
    }
    entry->withdrawn = !*secret;
    if (*secret)
        add_version(entry, secret);
    vault->version++;
    pthread_mutex_unlock(&vault->lock);
}

char *vault_get(struct vault *vault, const char *name)
{
    pthread_mutex_lock(&vault->lock);
    const struct secret *secret = find(vault, name);
    char *copy = secret && !secret->withdrawn ? alloc_text(secret->versions[0]) : NULL;
    pthread_mutex_unlock(&vault->lock);
    return copy;
}

static void teach_aws_keys(const char *text, const char *placeholder, struct scrubber *scrubber)
{
    static const char *const parts[] = {"AccessKeyId", "SecretAccessKey", "SessionToken"};
    AUTO_JSON json_t *keys = json_loads(text, 0, NULL);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        scrubber_add(scrubber, json_text_at(keys, parts[i], ""), placeholder);
}

static void teach_seed(const char *text, const char *placeholder, struct scrubber *scrubber)
{
    struct totp totp;
    if (totp_parse(text, &totp, &(struct error){0}))
        return;
    scrubber_add(scrubber, totp.seed, placeholder);
    for (char *at = totp.seed; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    scrubber_add(scrubber, totp.seed, placeholder);
}

void vault_add_to_scrubber(struct vault *vault, const struct secret_source *source,
                           struct scrubber *scrubber)
{
    struct placeholder placeholder = credential_placeholder(source->name);
    pthread_mutex_lock(&vault->lock);
    const struct secret *secret = find(vault, source->name);
    for (size_t i = 0; secret && i < VERSIONS_KEPT && secret->versions[i]; i++) {
        if (source->form == SECRET_TOTP)
            teach_seed(secret->versions[i], placeholder.text, scrubber);
        else if (source->form == SECRET_AWS_KEYS)
            teach_aws_keys(secret->versions[i], placeholder.text, scrubber);
        else
            scrubber_add(scrubber, secret->versions[i], placeholder.text);
    }
    pthread_mutex_unlock(&vault->lock);
}

uint64_t vault_version(const struct vault *vault)
{
    return vault->version;
}
