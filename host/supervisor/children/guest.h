/* The supervisor's link to carrel-init in one guest (see guest/init/messages.h), whose messages are
 * all hostile. It knows neither the VM nor its owner. Callbacks come from the loop, and may free
 * the link. */
#pragma once

#include "base/channel.h"
#include "guest/init/messages.h"

struct guest_link;

struct guest_link_ops {
    /* carrel-init has confirmed that the guest is awake, and has these jobs. Called once. */
    void (*awake)(void *context, const uint32_t *jobs, size_t count);
    /* Any later message that is not the answer to a mount or a shutdown. */
    void (*message)(void *context, const struct message *message);
    /* It has hung up, broken the protocol or missed a deadline. */
    void (*lost)(void *context, const struct error *why);
};

/* Starts the deadline by which carrel-init must connect and confirm that it is awake. */
struct guest_link *guest_link_new(struct loop *loop, const struct guest_link_ops *ops,
                                  void *context);
/* This and the next four accept NULL. */
void guest_link_free(struct guest_link *link);
void guest_link_restart_deadline(struct guest_link *link);
bool guest_link_is_awake(const struct guest_link *link);
/* Whether an older Carrel booted the guest. Known once it is awake. */
bool guest_link_is_older(const struct guest_link *link);
/* Dropped unless the guest is awake. */
void guest_link_send(struct guest_link *link, uint16_t type, uint32_t id, const void *data,
                     size_t length);

/* Whether a connection from the guest to this port of the host is the one that the link waits for.
 * Accepts NULL. */
bool guest_link_expects(const struct guest_link *link, uint32_t port);
/* Takes that connection and wakes the guest as the session `id`. Returns the VM's end of the
 * stream; or -1, and then the guest tries again until the deadline. */
int guest_link_accept(struct guest_link *link, const char *id);

/* `failure` is NULL if it went well. */
typedef void guest_done(void *context, const struct error *failure);

/* One at a time, once the guest is awake. */
void guest_link_mount(struct guest_link *link, uint32_t volume, const char *path, guest_done *done);
void guest_link_shut_down(struct guest_link *link, guest_done *done);
/* Not for an older guest. */
void guest_link_warm_up(struct guest_link *link, guest_done *done);
