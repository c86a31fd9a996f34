#include "host/supervisor/network/codes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "host/supervisor/network/key.h"
#include "host/supervisor/network/state.h"

/* A code has at least this long, or a third of its period, to reach the site. */
#define LEAST_LEFT_MS 5000

static void erase_totp(struct totp *totp)
{
    explicit_bzero(totp, sizeof(*totp));
}

#define AUTO_TOTP __attribute__((cleanup(erase_totp)))

static int load_totp(const struct tree *tree, const struct credential *credential,
                     struct totp *totp, struct error *err)
{
    const char *secret = secrets_text(tree->network->secrets, credential->name);
    if (secret)
        return totp_parse(secret, totp, err);
    error_set(err, "the credential %s has not been renewed", credential->name);
    return -1;
}

/* Opens and locks the file that says when the seed's last issued code ends. Its name is a keyed
 * digest, so it gives no way to test a guess at the seed. */
static int lock_turn(const struct store *store, const struct totp *totp, struct error *err)
{
    struct {
        uint8_t key[GATEWAY_KEY_SIZE];
        struct totp totp;
    } subject;
    memset(&subject, 0, sizeof(subject));
    memcpy(subject.totp.seed, totp->seed, sizeof(totp->seed));
    subject.totp.algorithm = totp->algorithm;
    subject.totp.period = totp->period;
    AUTO_CLOSE int directory =
        gateway_key_load(store, subject.key, err) ? -1 : store_directory(store, STORE_CODES, err);
    struct digest name = digest_of(&subject, sizeof(subject));
    explicit_bzero(&subject, sizeof(subject));
    if (directory < 0)
        return -1;
    AUTO_CLOSE int turn = openat(directory, name.hex, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (turn < 0 || flock(turn, LOCK_EX))
        return error_errno(err, "cannot tell which one-time code was used last");
    return fd_take(&turn);
}

static uint64_t last_end(int turn)
{
    uint64_t ends = 0;
    return fd_read_at(turn, &ends, sizeof(ends), 0) ? 0 : ends;
}

int code_issue(const struct tree *tree, const struct credential *credential,
               struct issued_code *issued, struct error *err)
{
    AUTO_TOTP struct totp totp = {0};
    AUTO_CLOSE int turn =
        load_totp(tree, credential, &totp, err) ? -1 : lock_turn(&tree->store, &totp, err);
    if (turn < 0)
        return -1;
    uint64_t now_ms = clock_real_ns() / NS_PER_MS;
    uint64_t period_ms = totp.period * 1000ULL;
    uint64_t left_ms = period_ms - now_ms % period_ms;
    *issued = (struct issued_code){
        .wait_ms = left_ms, .period_ms = period_ms, .ends = (now_ms + left_ms) / 1000};
    if (last_end(turn) == issued->ends || left_ms < MIN(clock_scaled(LEAST_LEFT_MS), period_ms / 3))
        return 0;
    if (fd_write_at(turn, &issued->ends, sizeof(issued->ends), 0))
        return error_errno(err, "cannot note that a one-time code is used");
    issued->code = totp_code_at(&totp, now_ms / 1000);
    issued->wait_ms = 0;
    return 0;
}

void code_return(const struct tree *tree, const struct credential *credential,
                 const struct issued_code *issued)
{
    struct error ignored;
    AUTO_TOTP struct totp totp = {0};
    AUTO_CLOSE int turn = load_totp(tree, credential, &totp, &ignored)
                              ? -1
                              : lock_turn(&tree->store, &totp, &ignored);
    if (turn >= 0 && last_end(turn) == issued->ends)
        fd_write_at(turn, &(uint64_t){0}, sizeof(uint64_t), 0);
}
