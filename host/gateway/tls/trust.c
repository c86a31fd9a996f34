#include "host/gateway/tls/trust.h"

#include <fcntl.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "host/gateway/tls/bundle.h"

struct private_ca {
    const char *path;
    X509_STORE *store;
    SLIST_ENTRY(private_ca) link;
};

struct trust {
    SSL_CTX *context;
    SLIST_HEAD(, private_ca) private_cas;
    struct bundle *bundle;
};

/* PEM, or one certificate as DER. Returns how many there were. */
static size_t add_certificates(X509_STORE *store, const struct buffer *file)
{
    size_t count = 0;
    BIO *text = BIO_new_mem_buf(file->data, (int)file->length);
    for (X509 *one; text && (one = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL)); X509_free(one))
        count += X509_STORE_add_cert(store, one) == 1;
    BIO_free(text);

    const uint8_t *bytes = file->data;
    X509 *binary = count == 0 ? d2i_X509(NULL, &bytes, (long)file->length) : NULL;
    count += binary && X509_STORE_add_cert(store, binary) == 1;
    X509_free(binary);
    return count;
}

static int load_file(X509_STORE *store, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer file = {0};
    if (file_read(AT_FDCWD, path, MAX_BUNDLE, &file, err))
        return error_wrap(err, "ca_file");
    text_skip_bom(&file);
    if (store && add_certificates(store, &file) > 0)
        return 0;
    return error_set(err, "ca_file: '%s' holds no certificate, as PEM or DER%s", path,
                     text_is_utf8(&file) ? "" : "; if it is PEM, " TEXT_NOT_UTF8);
}

static X509_STORE *private_store(const struct trust *trust, const char *path)
{
    for (struct private_ca *ca = SLIST_FIRST(&trust->private_cas); ca; ca = SLIST_NEXT(ca, link)) {
        if (strcmp(ca->path, path) == 0)
            return ca->store;
    }
    return NULL;
}

static int load_spec_files(struct trust *trust, const struct egress *egress, struct error *err)
{
    for (size_t index = 0; index < egress->rule_count; index++) {
        const char *path = egress->rules[index].ca_file;
        if (!path || private_store(trust, path))
            continue;
        struct private_ca *ca = NEW(struct private_ca);
        *ca = (struct private_ca){.path = path, .store = X509_STORE_new()};
        SLIST_INSERT_HEAD(&trust->private_cas, ca, link);
        if (load_file(ca->store, path, err))
            return error_wrap(err, "egress[%zu]", index);
    }
    const char *path = egress->upstream_proxy.ca_file;
    if (path && load_file(SSL_CTX_get_cert_store(trust->context), path, err))
        return error_wrap(err, "upstream_proxy");
    return 0;
}

static void trust_free(struct trust *trust)
{
    for (struct private_ca *ca; (ca = SLIST_FIRST(&trust->private_cas)); free(ca)) {
        SLIST_REMOVE_HEAD(&trust->private_cas, link);
        X509_STORE_free(ca->store);
    }
    SSL_CTX_free(trust->context);
    free(trust);
}

static int on_certificate_request(SSL *tls, void *mark)
{
    return SSL_set_app_data(tls, mark);
}

bool trust_was_asked_for_certificate(const SSL *tls)
{
    return tls && SSL_get_app_data(tls);
}

static int verify_chain(X509_STORE_CTX *check, void *context)
{
    struct trust *trust = context;
    if (X509_STORE_CTX_get0_store(check) == SSL_CTX_get_cert_store(trust->context))
        bundle_supply(trust->bundle, check);
    return X509_verify_cert(check) > 0;
}

static int make_context(struct trust *trust, struct error *err)
{
    static const uint8_t protocols[] = "\10http/1.1";
    trust->context = SSL_CTX_new(TLS_client_method());
    if (!trust->context || !SSL_CTX_set_min_proto_version(trust->context, TLS1_2_VERSION) ||
        SSL_CTX_set_alpn_protos(trust->context, protocols, sizeof(protocols) - 1))
        return error_set(err, "cannot set up TLS");
    SSL_CTX_set_options(trust->context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_verify(trust->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(trust->context, verify_chain, trust);
    SSL_CTX_set_cert_cb(trust->context, on_certificate_request, trust);
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(trust->context);
    /* So that a `ca_file` may be an intermediate, or the server's own certificate. */
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return 0;
}

struct trust *trust_new(const struct egress *egress, struct error *err)
{
    struct trust *trust = NEW(struct trust);
    if (make_context(trust, err) || load_spec_files(trust, egress, err)) {
        trust_free(trust);
        return NULL;
    }
    trust->bundle = bundle_read();
    return trust;
}

SSL *trust_client(struct trust *trust, const char *host, const char *ca_file, struct error *err)
{
    X509_STORE *store =
        ca_file ? private_store(trust, ca_file) : SSL_CTX_get_cert_store(trust->context);
    SSL *tls = SSL_new(trust->context);
    if (!tls || !store || !SSL_set1_verify_cert_store(tls, store) || !SSL_set1_host(tls, host) ||
        !SSL_set_tlsext_host_name(tls, host)) {
        SSL_free(tls);
        error_set(err, "cannot set up TLS for '%s'", host);
        return NULL;
    }
    SSL_set_connect_state(tls);
    return tls;
}
