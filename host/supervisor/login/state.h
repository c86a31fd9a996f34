/* What the files of this folder share.
 *
 *   login.c     follows a session's life, and logs it in
 *   save.c      the method `login.save`
 *   contents.c  the format, and its checks
 *   transfer.c  reads and writes a login in a child process */
#pragma once

#include "host/spec/spec_login.h"
#include "host/supervisor/login/login.h"
#include "host/supervisor/page/link.h"
#include "host/supervisor/remote/logins.h"

/* To export or import: each origin is a page to load. */
#define LOGIN_BROWSER_MS 300000

struct login_tree {
    json_t *saved; /* the names that its sessions have saved under, as keys */
    LIST_HEAD(, transfer) transfers;
    bool logs_in;    /* a guest that has not had the spec's login gets it */
    json_t *pending; /* that login, until the first guest is awake */
};

/* save.c */
extern const struct field save_params[];
void method_save(struct request *request);

/* login.c. Fails with the cause, unless the browser has answered "ok". */
int login_check_reply(const struct page_reply *reply, struct error *err);

/* transfer.c. `work` runs in the child, and may fill the empty file `fd`. `done` gets those bytes
 * or a failure, once: perhaps at once, and at the latest in transfers_end(). */
typedef int transfer_work(void *context, int fd, struct error *err);
typedef void transfer_done(void *context, const struct buffer *bytes, const struct error *failure);
void transfer_start(struct session *session, transfer_work *work, transfer_done *done,
                    void *context);
void transfers_end(const struct session *session);
