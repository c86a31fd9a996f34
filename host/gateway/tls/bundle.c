#include "host/gateway/tls/bundle.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/file.h"

struct entry {
    X509_NAME *subject;
    uint8_t *der; /* NULL once it is in the store */
    long length;
};

struct bundle {
    pthread_mutex_t lock;
    struct buffer text; /* until it is indexed */
    struct buffer entries;
};

struct bundle *bundle_read(void)
{
    const char *paths[] = {X509_get_default_cert_file(), "/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"};
    struct bundle *bundle = NEW(struct bundle);
    pthread_mutex_init(&bundle->lock, NULL);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (file_read(AT_FDCWD, paths[i], MAX_BUNDLE, &bundle->text, &(struct error){0}) == 0)
            break;
        buffer_free(&bundle->text);
    }
    return bundle;
}

/* Enters the certificate and its signed part, and passes the version, if there is one, the serial
 * number, the algorithm, the issuer and the validity. */
static X509_NAME *subject_of(const uint8_t *at, long size)
{
    const uint8_t *end = at + size;
    for (int entered = 0, passed = 0; passed < 4;) {
        long length;
        int tag;
        int class;
        if (ASN1_get_object(&at, &length, &tag, &class, end - at) & 0x80)
            return NULL;
        if (entered++ < 2)
            continue;
        at += length;
        passed += class == V_ASN1_UNIVERSAL;
    }
    return d2i_X509_NAME(NULL, &at, end - at);
}

static void make_index(struct bundle *bundle)
{
    BIO *text = BIO_new_mem_buf(bundle->text.data, (int)bundle->text.length);
    struct entry entry;
    while (text && PEM_bytes_read_bio(&entry.der, &entry.length, NULL, PEM_STRING_X509_TRUSTED,
                                      text, NULL, NULL)) {
        entry.subject = subject_of(entry.der, entry.length);
        if (entry.subject)
            buffer_append(&bundle->entries, &entry, sizeof(entry));
        else
            OPENSSL_free(entry.der);
    }
    BIO_free(text);
    buffer_free(&bundle->text);
}

static void add_named(struct bundle *bundle, const X509_NAME *name, X509_STORE *store)
{
    struct entry *entries = (struct entry *)bundle->entries.data;
    for (size_t i = 0; i < bundle->entries.length / sizeof(*entries); i++) {
        struct entry *entry = &entries[i];
        if (!entry->der || X509_NAME_cmp(entry->subject, name) != 0)
            continue;
        X509 *certificate = d2i_X509_AUX(NULL, &(const uint8_t *){entry->der}, entry->length);
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
        OPENSSL_free(entry->der);
        entry->der = NULL;
    }
}

/* A chain may end at any trusted certificate, so no CA's own issuer is needed. */
void bundle_supply(struct bundle *bundle, X509_STORE_CTX *check)
{
    X509_STORE *store = X509_STORE_CTX_get0_store(check);
    STACK_OF(X509) *shown = X509_STORE_CTX_get0_untrusted(check);
    ERR_set_mark();
    pthread_mutex_lock(&bundle->lock);
    if (bundle->text.length > 0)
        make_index(bundle);
    for (int i = 0; i < sk_X509_num(shown); i++) {
        add_named(bundle, X509_get_subject_name(sk_X509_value(shown, i)), store);
        add_named(bundle, X509_get_issuer_name(sk_X509_value(shown, i)), store);
    }
    pthread_mutex_unlock(&bundle->lock);
    ERR_pop_to_mark();
}
