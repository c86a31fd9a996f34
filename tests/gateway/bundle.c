#include <criterion/criterion.h>
#include <openssl/pem.h>

#include "host/gateway/tls/bundle.h"

static int count_of(X509_STORE *store)
{
    return sk_X509_OBJECT_num(X509_STORE_get0_objects(store));
}

/* The host's own CAs, with names in every encoding that real ones have. */
Test(bundle, each_ca_is_found_by_its_name_and_none_is_parsed_before)
{
    static struct bundle *bundle; /* it lasts as long as the process */
    bundle = bundle_read();
    BIO *file = BIO_new_file("/etc/ssl/certs/ca-certificates.crt", "r");
    X509_STORE *store = X509_STORE_new();
    int seen = 0;
    for (X509 *ca; (ca = PEM_read_bio_X509(file, NULL, NULL, NULL)); seen++) {
        STACK_OF(X509) *chain = sk_X509_new_null();
        X509_STORE_CTX *check = X509_STORE_CTX_new();
        sk_X509_push(chain, ca);
        cr_assert(X509_STORE_CTX_init(check, store, ca, chain));
        X509_STORE_CTX_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
        bundle_supply(bundle, check);
        cr_assert_eq(X509_verify_cert(check), 1, "CA %d is not trusted", seen);
        cr_assert(seen > 0 || count_of(store) < 5);
        X509_STORE_CTX_free(check);
        sk_X509_pop_free(chain, X509_free);
    }
    cr_assert_gt(seen, 50);
    X509_STORE_free(store);
    BIO_free(file);
}
