#include "host/gateway/secrets/encrypted_state.h"

#include <openssl/evp.h>

#include "base/alloc.h"
#include "base/random.h"

enum {
    NONCE_SIZE = 12,
    TAG_SIZE = 16,
};

int state_encrypt(const uint8_t key[GATEWAY_KEY_SIZE], const json_t *state, struct buffer *out,
                  struct error *err)
{
    AUTO_BUFFER struct buffer plain = {0};
    json_append(&plain, state);
    size_t total = NONCE_SIZE + plain.length + TAG_SIZE;
    uint8_t *nonce = buffer_reserve(out, total);
    uint8_t *text = nonce + NONCE_SIZE;
    uint8_t *tag = text + plain.length;
    if (random_fill(nonce, NONCE_SIZE, err))
        return -1;
    int length = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool ok = cipher && EVP_EncryptInit_ex2(cipher, EVP_aes_256_gcm(), key, nonce, NULL) &&
              EVP_EncryptUpdate(cipher, text, &length, plain.data, (int)plain.length) &&
              EVP_EncryptFinal_ex(cipher, tag, &length) &&
              EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) > 0;
    EVP_CIPHER_CTX_free(cipher);
    if (!ok)
        return error_set(err, "cannot encrypt the gateway's state");
    out->length += total;
    return 0;
}

int state_decrypt(const uint8_t key[GATEWAY_KEY_SIZE], const struct buffer *encrypted,
                  json_t **state, struct error *err)
{
    if (encrypted->length < NONCE_SIZE + TAG_SIZE)
        return error_set(err, "the gateway's saved state is cut off");
    size_t size = encrypted->length - NONCE_SIZE - TAG_SIZE;
    uint8_t *text = encrypted->data + NONCE_SIZE;
    AUTO_FREE uint8_t *plain = alloc_zeroed(size + 1, 1);
    int length = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool ok = cipher &&
              EVP_DecryptInit_ex2(cipher, EVP_aes_256_gcm(), key, encrypted->data, NULL) &&
              EVP_DecryptUpdate(cipher, plain, &length, text, (int)size) &&
              EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, text + size) > 0 &&
              EVP_DecryptFinal_ex(cipher, plain + size, &length) > 0;
    EVP_CIPHER_CTX_free(cipher);
    if (!ok)
        return error_set(err, "the gateway's saved state is damaged, or was made with another key");
    *state = json_parse(plain, size, err);
    return *state ? 0 : error_set(err, "the gateway's saved state cannot be read");
}
