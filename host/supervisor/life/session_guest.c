#include "host/supervisor/life/session_guest.h"

#include <stdio.h>

#include "base/file.h"
#include "host/supervisor/children/guest.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/module.h"

static void mount_next_volume(void *context, const struct error *failure)
{
    struct session *session = context;
    struct disks *disks = session->disks;
    struct error err;
    if (failure) {
        session_fail(session, failure);
    } else if (!disks || disks->mounted == disks->set.count) {
        modules_run(session, HOOK_PREPARE, session_ready);
    } else if (session_guest_is_older(session)) {
        error_set(&err,
                  "a guest that Carrel %s booted cannot be given a volume; make its snapshot again",
                  session->origin.makers.booted_by);
        session_fail(session, &err);
    } else {
        uint32_t next = (uint32_t)disks->mounted++;
        guest_link_mount(session->guest, next, disks->set.items[next].entry.path,
                         mount_next_volume);
    }
}

static void on_awake(void *context, const uint32_t *jobs, size_t count)
{
    struct session *session = context;
    struct error err;
    if (start_note_awake(session, &err)) {
        session_fail(session, &err);
        return;
    }
    jobs_reattach(session, jobs, count);
    if (session->state != SESSION_ENDING)
        mount_next_volume(session, NULL);
}

static void on_message(void *session, const struct message *message)
{
    struct error err;
    if (jobs_handle(session, message, &err))
        session_fail(session, &err);
}

/* A guest cannot be late while its files are being verified. Its deadline restarts afterwards. */
static void on_lost(void *session, const struct error *why)
{
    if (!session_vm_is_verifying(session))
        session_fail(session, why);
}

void session_expect_guest(struct session *session)
{
    static const struct guest_link_ops ops = {
        .awake = on_awake, .message = on_message, .lost = on_lost};
    session->guest = guest_link_new(session->tree->loop, &ops, session);
}

void session_close_guest(struct session *session)
{
    guest_link_free(session->guest);
    session->guest = NULL;
}

bool session_guest_is_older(const struct session *session)
{
    return guest_link_is_older(session->guest);
}

/* A mapped port bypasses the gateway, so a read-only fork gets none: it could write through it. */
static int accept_mapped(struct session *session, uint32_t port)
{
    const char *path = spec_mapped_socket(&session->tree->spec, port);
    json_t *details = json_pack("{sI}", "port", (json_int_t)port);
    if (!path || session->read_only || !guest_link_is_awake(session->guest)) {
        session_record_denial(session, "vsock.denied", details);
        return -1;
    }
    struct error err;
    AUTO_CLOSE int stream = -1;
    if (session_record(session, "vsock.allowed", details, &err) ||
        (stream = socket_connect(path, &err)) < 0) {
        session_log(session, "vsock port %u: %s", port, err.text);
        return -1;
    }
    session->uses_vsock_map = true;
    return fd_set_nonblocking(stream) ? -1 : fd_take(&stream);
}

int session_accept(struct session *session, uint32_t port)
{
    return guest_link_expects(session->guest, port) ? guest_link_accept(session->guest, session->id)
                                                    : accept_mapped(session, port);
}

int session_connect(struct session *session, uint32_t port, struct error *err)
{
    return session->vm ? vm_connect(session->vm, port, err)
                       : error_set(err, "the guest is not running");
}
