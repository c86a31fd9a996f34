#include "host/gateway/tls/authority.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    AUTHORITY_DAYS = 3650,
    LEAF_DAYS = 30,
    BACKDATED_DAYS = 2, /* for a guest whose clock is behind */
    SERIAL_SIZE = 16,
    MAX_COMMON_NAME = 64,
};

struct certificate_authority {
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *leaf_key; /* one for every host: making a key costs more than signing */
    SSL_CTX *context;
    char *certificate_pem, *saved_pem;
};

struct extension {
    int nid;
    const char *value;
};

/* Chromium, and Python's strict mode, refuse a chain that lacks any of these. */
static const struct extension authority_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const struct extension leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid"},
    {0},
};

static bool extend(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool ok = true;
    for (; ok && extensions->value; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions->nid, extensions->value);
        ok = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return ok;
}

/* NSS refuses two certificates that share an issuer and a serial number. */
static bool set_random_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool ok = serial && BN_rand(serial, 8 * SERIAL_SIZE - 1, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
              BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return ok;
}

static bool describe(X509 *certificate, const char *name, int days)
{
    return certificate && X509_set_version(certificate, X509_VERSION_3) &&
           set_random_serial(certificate) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_ASC, (const uint8_t *)name,
                                      (int)strnlen(name, MAX_COMMON_NAME), -1, 0);
}

/* X509_set_pubkey() would encode the key and decode it again, which costs more than all the rest.
 * Such a certificate can be written and can issue others, but cannot verify anything. */
static bool set_public_point(X509 *certificate, EVP_PKEY *key)
{
    uint8_t *point = NULL;
    size_t length = key ? EVP_PKEY_get1_encoded_public_key(key, &point) : 0;
    if (length > 0 && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                             OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                             OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length))
        return true;
    OPENSSL_free(point);
    return false;
}

static bool sign(const struct certificate_authority *authority, X509 *certificate,
                 const struct extension *extensions)
{
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority->certificate)) &&
           extend(certificate, authority->certificate, extensions) &&
           X509_sign(certificate, authority->key, EVP_sha256());
}

static bool generate(struct certificate_authority *authority)
{
    /* A guest may still hold the CA of the tree that it was saved from, so the names must differ.
     */
    uint8_t unique[8];
    char digits[2 * sizeof(unique) + 1];
    if (RAND_bytes(unique, sizeof(unique)) != 1)
        return false;
    text_hex(digits, unique, sizeof(unique));
    AUTO_FREE char *name = alloc_format("Carrel gateway %s", digits);
    authority->key = EVP_EC_gen(SN_X9_62_prime256v1);
    authority->certificate = X509_new();
    return describe(authority->certificate, name, AUTHORITY_DAYS) &&
           set_public_point(authority->certificate, authority->key) &&
           sign(authority, authority->certificate, authority_extensions);
}

static bool restore(struct certificate_authority *authority, const char *saved)
{
    BIO *text = BIO_new_mem_buf(saved, -1);
    authority->certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
    authority->key = PEM_read_bio_PrivateKey(text, NULL, NULL, NULL);
    BIO_free(text);
    return authority->certificate && authority->key;
}

static char *text_so_far(BIO *text)
{
    char *data = NULL;
    long length = BIO_get_mem_data(text, &data);
    return alloc_format("%.*s", (int)length, data);
}

static bool write_pem(struct certificate_authority *authority)
{
    BIO *text = BIO_new(BIO_s_mem());
    if (text && PEM_write_bio_X509(text, authority->certificate)) {
        authority->certificate_pem = text_so_far(text);
        if (PEM_write_bio_PrivateKey(text, authority->key, NULL, NULL, 0, NULL, NULL))
            authority->saved_pem = text_so_far(text);
    }
    BIO_free(text);
    return authority->saved_pem;
}

static int choose_protocol(SSL *tls UNUSED, const uint8_t **chosen, uint8_t *chosen_length,
                           const uint8_t *offered, unsigned offered_length, void *unused UNUSED)
{
    static const uint8_t ours[] = "\10http/1.1\10http/1.0";
    int result = SSL_select_next_proto((uint8_t **)chosen, chosen_length, ours, sizeof(ours) - 1,
                                       offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static bool prepare_to_serve(struct certificate_authority *authority)
{
    authority->leaf_key = EVP_EC_gen(SN_X9_62_prime256v1);
    authority->context = SSL_CTX_new(TLS_server_method());
    if (!authority->leaf_key || !authority->context)
        return false;
    /* No session is resumed, so every connection proves its own name. */
    SSL_CTX_set_options(authority->context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(authority->context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(authority->context, 0);
    SSL_CTX_set_alpn_select_cb(authority->context, choose_protocol, NULL);
    return SSL_CTX_set_min_proto_version(authority->context, TLS1_2_VERSION);
}

static struct certificate_authority *make(const char *saved, bool serves, struct error *err)
{
    struct certificate_authority *authority = NEW(struct certificate_authority);
    if ((saved ? restore(authority, saved) : generate(authority)) && write_pem(authority) &&
        (!serves || prepare_to_serve(authority)))
        return authority;
    authority_free(authority);
    error_set(err, "cannot %s the certificate authority", saved ? "restore" : "make");
    return NULL;
}

struct certificate_authority *authority_new(const char *saved, struct error *err)
{
    return make(saved, true, err);
}

struct certificate_authority *authority_new_unused(struct error *err)
{
    return make(NULL, false, err);
}

void authority_free(struct certificate_authority *authority)
{
    if (!authority)
        return;
    EVP_PKEY_free(authority->key);
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->leaf_key);
    SSL_CTX_free(authority->context);
    free(authority->certificate_pem);
    free(authority->saved_pem);
    free(authority);
}

const char *authority_certificate(const struct certificate_authority *authority)
{
    return authority->certificate_pem;
}

const char *authority_saved(const struct certificate_authority *authority)
{
    return authority->saved_pem;
}

SSL *authority_stand_in(const struct certificate_authority *authority, const char *host,
                        struct error *err)
{
    AUTO_FREE char *name = alloc_format("DNS:%s", host);
    const struct extension names[] = {{NID_subject_alt_name, name}, {0}};
    X509 *leaf = X509_new();
    SSL *tls = SSL_new(authority->context);
    bool ok =
        tls && describe(leaf, host, LEAF_DAYS) && X509_set_pubkey(leaf, authority->leaf_key) &&
        extend(leaf, authority->certificate, names) && sign(authority, leaf, leaf_extensions) &&
        SSL_use_cert_and_key(tls, leaf, authority->leaf_key, NULL, true);
    X509_free(leaf);
    if (!ok) {
        SSL_free(tls);
        error_set(err, "cannot make a certificate for '%s'", host);
        return NULL;
    }
    SSL_set_accept_state(tls);
    return tls;
}
