#include "host/spec/egress/totp.h"

/* HMAC() and the EVP calls would link all of OpenSSL's providers into the supervisor. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <endian.h>
#include <openssl/sha.h>
#include <string.h>

#define BASE32_BITS 5
#define INNER_PAD 0x36
#define OUTER_PAD 0x5c

/* Returns the length of the digest. */
static size_t hash(enum totp_algorithm algorithm, const void *data, size_t length, uint8_t *digest)
{
    SHA_CTX sha1;
    SHA256_CTX sha256;
    SHA512_CTX sha512;
    switch (algorithm) {
    case TOTP_SHA1:
        SHA1_Init(&sha1);
        SHA1_Update(&sha1, data, length);
        SHA1_Final(digest, &sha1);
        return SHA_DIGEST_LENGTH;
    case TOTP_SHA256:
        SHA256_Init(&sha256);
        SHA256_Update(&sha256, data, length);
        SHA256_Final(digest, &sha256);
        return SHA256_DIGEST_LENGTH;
    default:
        SHA512_Init(&sha512);
        SHA512_Update(&sha512, data, length);
        SHA512_Final(digest, &sha512);
        return SHA512_DIGEST_LENGTH;
    }
}

static size_t block_size(enum totp_algorithm algorithm)
{
    return algorithm == TOTP_SHA512 ? SHA512_CBLOCK : SHA_CBLOCK;
}

/* The seed's bytes as HMAC uses them: hashed if they exceed a block. `key` starts as zeros. */
static void make_key(const struct totp *totp, uint8_t key[SHA512_CBLOCK])
{
    uint8_t bytes[TOTP_MAX_SEED];
    size_t length = 0;
    unsigned pending = 0;
    unsigned bits = 0;
    for (const char *at = totp->seed; *at; at++) {
        pending = pending << BASE32_BITS | (unsigned)(*at >= 'A' ? *at - 'A' : *at - '2' + 26);
        bits += BASE32_BITS;
        if (bits >= 8)
            bytes[length++] = (uint8_t)(pending >> (bits -= 8));
    }
    if (length > block_size(totp->algorithm))
        hash(totp->algorithm, bytes, length, key);
    else
        memcpy(key, bytes, length);
    explicit_bzero(bytes, sizeof(bytes));
}

/* One of HMAC's two passes (RFC 2104). `digest` may be `text`. */
static size_t hash_keyed(const struct totp *totp, uint8_t pad, const void *text, size_t length,
                         uint8_t *digest)
{
    uint8_t input[SHA512_CBLOCK + SHA512_DIGEST_LENGTH] = {0};
    size_t block = block_size(totp->algorithm);
    make_key(totp, input);
    for (size_t i = 0; i < block; i++)
        input[i] ^= pad;
    memcpy(input + block, text, length);
    length = hash(totp->algorithm, input, block + length, digest);
    explicit_bzero(input, sizeof(input));
    return length;
}

struct totp_code totp_code_at(const struct totp *totp, uint64_t seconds)
{
    uint64_t step = htobe64(seconds / totp->period);
    uint8_t mac[SHA512_DIGEST_LENGTH];
    size_t length = hash_keyed(totp, INNER_PAD, &step, sizeof(step), mac);
    hash_keyed(totp, OUTER_PAD, mac, length, mac);

    /* RFC 4226, section 5.3. */
    uint32_t number;
    memcpy(&number, mac + (mac[length - 1] & 0xf), sizeof(number));
    number = be32toh(number) & INT32_MAX;
    struct totp_code code = {0};
    for (size_t i = totp->digits; i-- > 0; number /= 10)
        code.text[i] = (char)('0' + number % 10);
    return code;
}
