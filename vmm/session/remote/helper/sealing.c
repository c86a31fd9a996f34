#include "vmm/session/remote/helper/sealing.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/random.h"
#include "base/units.h"

#define MAGIC "CARRELS1"
#define PIECE_SIZE MIB
#define ROOM (PIECE_SIZE + 4 * KIB) /* for a piece that deflating made longer */
#define TAG_SIZE 16

struct preamble {
    char magic[8];
    uint8_t salt[32];
};

struct extent {
    uint64_t offset, length;
};

struct codec {
    EVP_CIPHER_CTX *cipher;
    uint8_t key[SEALING_KEY_SIZE];
    uint64_t pieces, at;
    uint64_t limit; /* of what is being sealed */
    int sealed;
    uint8_t *plain, *packed;
};

static void codec_free(struct codec *codec)
{
    EVP_CIPHER_CTX_free(codec->cipher);
    free(codec->plain);
    free(codec->packed);
}

#define AUTO_CODEC __attribute__((cleanup(codec_free)))

static bool codec_start(struct codec *codec, const uint8_t *tenant_key,
                        const struct preamble *preamble, const char *name)
{
    AUTO_BUFFER struct buffer label = {0};
    buffer_append(&label, preamble, sizeof(*preamble));
    buffer_append(&label, name, strlen(name));
    codec->cipher = EVP_CIPHER_CTX_new();
    codec->at = sizeof(*preamble);
    codec->plain = alloc_zeroed(PIECE_SIZE, 1);
    codec->packed = alloc_zeroed(ROOM + TAG_SIZE, 1);
    return codec->cipher && HMAC(EVP_sha256(), tenant_key, SEALING_KEY_SIZE, label.data,
                                 label.length, codec->key, NULL);
}

/* In place. The tag follows the text. */
static bool crypt_piece(struct codec *codec, uint32_t length, bool encrypt)
{
    uint8_t nonce[12] = {0};
    uint8_t *tag = codec->packed + length;
    int done = 0;
    memcpy(nonce, &codec->pieces, sizeof(codec->pieces));
    codec->pieces++;
    return EVP_CipherInit_ex(codec->cipher, EVP_aes_256_gcm(), NULL, codec->key, nonce, encrypt) &&
           EVP_CipherUpdate(codec->cipher, codec->packed, &done, codec->packed, (int)length) &&
           (encrypt || EVP_CIPHER_CTX_ctrl(codec->cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag)) &&
           EVP_CipherFinal_ex(codec->cipher, tag, &done) &&
           (!encrypt || EVP_CIPHER_CTX_ctrl(codec->cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag));
}

static int put_piece(struct codec *codec, struct extent extent, struct error *err)
{
    uLongf deflated = ROOM - sizeof(extent);
    memcpy(codec->packed, &extent, sizeof(extent));
    if (compress2(codec->packed + sizeof(extent), &deflated, codec->plain, extent.length,
                  Z_BEST_SPEED) != Z_OK)
        return error_set(err, "cannot compress it");
    uint32_t length = (uint32_t)(sizeof(extent) + deflated);
    uint64_t end = codec->at + sizeof(length) + length + TAG_SIZE;
    if (end > codec->limit)
        return error_set(err, "it is over %s even when compressed",
                         units_show_size(codec->limit).text);
    if (!crypt_piece(codec, length, true))
        return error_set(err, "cannot encrypt it");
    if (fd_write_at(codec->sealed, &length, sizeof(length), codec->at) ||
        fd_write_at(codec->sealed, codec->packed, length + TAG_SIZE, codec->at + sizeof(length)))
        return error_errno(err, "cannot stage it");
    codec->at = end;
    return 0;
}

int seal_file(const uint8_t key[SEALING_KEY_SIZE], const char *name, int plain, int sealed,
              uint64_t limit, store_report *report, struct error *err)
{
    AUTO_CODEC struct codec codec = {.sealed = sealed, .limit = limit};
    struct preamble preamble = {.magic = MAGIC};
    struct stat status;
    if (random_fill(preamble.salt, sizeof(preamble.salt), err))
        return -1;
    if (!codec_start(&codec, key, &preamble, name) || fstat(plain, &status) ||
        fd_write_at(sealed, &preamble, sizeof(preamble), 0))
        return error_errno(err, "cannot stage it");

    uint64_t done = 0;
    for (off_t at = 0; (at = lseek(plain, at, SEEK_DATA)) >= 0;) {
        off_t hole = lseek(plain, at, SEEK_HOLE);
        struct extent extent = {(uint64_t)at, MIN((uint64_t)(hole - at), PIECE_SIZE)};
        if (hole < 0 || fd_read_at(plain, codec.plain, extent.length, extent.offset))
            return error_errno(err, "cannot read it");
        if (put_piece(&codec, extent, err))
            return -1;
        at += (off_t)extent.length;
        done += extent.length;
        report(STORE_SEALING, done, (uint64_t)status.st_blocks * S_BLKSIZE);
    }
    if (errno != ENXIO)
        return error_errno(err, "cannot read it");
    return put_piece(&codec, (struct extent){(uint64_t)status.st_size, 0}, err);
}

static bool get_piece(struct codec *codec, struct extent *extent)
{
    uint32_t length = 0;
    if (fd_read_at(codec->sealed, &length, sizeof(length), codec->at) || length < sizeof(*extent) ||
        length > ROOM ||
        fd_read_at(codec->sealed, codec->packed, length + TAG_SIZE, codec->at + sizeof(length)) ||
        !crypt_piece(codec, length, false))
        return false;
    codec->at += sizeof(length) + length + TAG_SIZE;
    memcpy(extent, codec->packed, sizeof(*extent));
    uLongf inflated = PIECE_SIZE;
    return uncompress(codec->plain, &inflated, codec->packed + sizeof(*extent),
                      length - sizeof(*extent)) == Z_OK &&
           inflated == extent->length;
}

int unseal_file(const uint8_t key[SEALING_KEY_SIZE], const char *name, int sealed, int plain,
                uint64_t limit, store_report *report, struct error *err)
{
    AUTO_CODEC struct codec codec = {.sealed = sealed};
    struct preamble preamble;
    struct extent extent;
    struct stat status;
    bool sound = !fstat(sealed, &status) && !fd_read_at(sealed, &preamble, sizeof(preamble), 0) &&
                 codec_start(&codec, key, &preamble, name);
    while (sound && (sound = get_piece(&codec, &extent))) {
        if (extent.offset > limit || extent.length > limit - extent.offset)
            return error_set(err, "it is larger than it may be");
        if (extent.length == 0)
            break;
        if (fd_write_at(plain, codec.plain, extent.length, extent.offset))
            return error_errno(err, "cannot write it");
        report(STORE_UNSEALING, codec.at, (uint64_t)status.st_size);
    }
    if (!sound || codec.at != (uint64_t)status.st_size)
        return error_set(err,
                         "it was altered or cut off, or this host has another key for the tenant");
    return ftruncate(plain, (off_t)extent.offset) ? error_errno(err, "cannot write it") : 0;
}
