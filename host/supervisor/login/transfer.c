#include <sys/mman.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "host/supervisor/children/mint.h"
#include "host/supervisor/login/state.h"

struct transfer {
    const struct session *session;
    transfer_work *work;
    transfer_done *done;
    void *context;
    int fd; /* has the result; or, if the child fails, a struct error */
    struct child *child;
    LIST_ENTRY(transfer) link;
};

static void conclude(struct transfer *transfer, const struct buffer *bytes,
                     const struct error *failure)
{
    LIST_REMOVE(transfer, link);
    child_release(transfer->child);
    fd_close(&transfer->fd);
    transfer->done(transfer->context, bytes, failure);
    free(transfer);
}

static int run(void *context)
{
    const struct transfer *transfer = context;
    struct error err = {0};
    if (transfer->work(transfer->context, transfer->fd, &err) == 0)
        return 0;
    fd_write_at(transfer->fd, &err, sizeof(err), 0);
    return 1;
}

static void on_exited(void *context, int status)
{
    struct transfer *transfer = context;
    struct buffer bytes = {0};
    struct error err;
    if (status && (!WIFEXITED(status) || fd_read_at(transfer->fd, &err, sizeof(err), 0)))
        error_set(&err, "the transfer was killed");
    if (!status && fd_read_all(transfer->fd, LOGIN_MAX_SIZE, &bytes))
        status = error_errno(&err, "cannot read it");
    conclude(transfer, &bytes, status ? &err : NULL);
    secret_erase(&bytes);
}

void transfer_start(struct session *session, transfer_work *work, transfer_done *done,
                    void *context)
{
    struct error err;
    struct transfer *transfer = NEW(struct transfer);
    *transfer = (struct transfer){.session = session,
                                  .work = work,
                                  .done = done,
                                  .context = context,
                                  .fd = memfd_create("login", MFD_CLOEXEC)};
    LIST_INSERT_HEAD(&session->tree->login->transfers, transfer, link);
    if (transfer->fd < 0)
        error_errno(&err, "cannot start the transfer");
    else
        transfer->child =
            child_fork(&session->tree->children, run, transfer->fd, on_exited, transfer, &err);
    if (!transfer->child)
        conclude(transfer, NULL, &err);
}

void transfers_end(const struct session *session)
{
    struct error err;
    error_set(&err, "the session has ended");
    for (struct transfer *next, *each = LIST_FIRST(&session->tree->login->transfers); each;
         each = next) {
        next = LIST_NEXT(each, link);
        if (each->session == session)
            conclude(each, NULL, &err);
    }
}
