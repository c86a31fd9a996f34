/* The host's end of a guest's network card. Its first frame starts carrel-net, and carrel-net's
 * first connection attaches the session to the gateway. Neither is lost: each waits in its socket.
 */
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/install.h"
#include "host/supervisor/network/state.h"
#include "host/supervisor/notes.h"

/* Room for the TCP windows of many connections. The kernel may grant less. */
#define FRAME_BUFFER (4 * MIB)

struct card {
    struct session *session;
    struct watch *watch; /* for the first frame, and then for the first connection */
    struct child *child;
    struct channel *channel;
    int link; /* the gateway's end, until it is attached */
};

static void stop_watching(struct card *card)
{
    watch_free(card->watch);
    card->watch = NULL;
}

static void on_first_connection(void *context, uint32_t events)
{
    struct card *card = context;
    struct error err;
    stop_watching(card);
    AUTO_CLOSE int link = fd_take(&card->link);
    if (!(events & EPOLLHUP) && gateway_attach(card->session, link, &err))
        session_fail(card->session, &err);
}

static void on_message(void *context, struct message *message)
{
    struct card *card = context;
    struct error err;
    if (events_from_card(card->session, message)) {
        error_set(&err, "carrel-net sent a malformed message");
        session_fail(card->session, &err);
    }
}

/* A carrel-net that has closed its channel is killed, and on_exited() reports how it ended. */
static void on_closed(void *context, UNUSED const char *why)
{
    child_kill(((struct card *)context)->child);
}

/* It exits with 0 when the VMM has gone, and the core reports that. */
static void on_exited(void *context, int status)
{
    struct card *card = context;
    struct error err;
    if (status == 0)
        return;
    notes_explain_end(card->session->tree->notes, "carrel-net", status, &err);
    session_fail(card->session, &err);
}

static int start_helper(struct card *card, struct error *err)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    struct tree *tree = card->session->tree;
    int frames = session_network(card->session);
    AUTO_CLOSE int channel = -1;
    AUTO_CLOSE int its_channel = -1;
    AUTO_CLOSE int its_link = -1;
    if (socket_pair(SOCK_STREAM, &channel, &its_channel, err) ||
        socket_pair(SOCK_SEQPACKET, &card->link, &its_link, err))
        return -1;
    setsockopt(frames, SOL_SOCKET, SO_SNDBUF, &(int){FRAME_BUFFER}, sizeof(int));

    AUTO_FREE char *path = install_path(INSTALL_PROGRAMS, "carrel-net");
    int fds[NET_FD_COUNT] = {[STDIN_FILENO] = -1,
                             [STDOUT_FILENO] = -1,
                             [STDERR_FILENO] = notes_input(tree->notes),
                             [NET_FD_CHANNEL] = its_channel,
                             [NET_FD_FRAMES] = frames,
                             [NET_FD_LINK] = its_link};
    struct process_plan plan = {.path = path, .fds = fds, .fd_count = NET_FD_COUNT};
    card->child = tree_spawn_helper(tree, plan, on_exited, card, err);
    if (!card->child)
        return -1;
    card->channel =
        channel_new(tree->loop, fd_take(&channel), sizeof(struct net_denial), &ops, card);
    channel_send_json(card->channel, NET_START, 0, egress_rule_settings(tree->spec.document));
    card->watch = watch_new(tree->loop, card->link, EPOLLIN, on_first_connection, card);
    return 0;
}

static void on_first_frame(void *context, uint32_t events)
{
    struct card *card = context;
    struct error err;
    stop_watching(card);
    /* A guest that has the CA will need the gateway, whose start is the longer of the two. */
    bool has_ca =
        card->session->network->trust == TRUST_TREE_CA && card->session->tree->network->ca;
    if (!(events & EPOLLHUP) &&
        ((has_ca && gateway_need(card->session->tree, &err)) || start_helper(card, &err)))
        session_fail(card->session, &err);
}

/* Frames sent before the wake used the snapshot's randomness and time, which every other copy of it
 * shares. */
static void drop_waiting_frames(int fd)
{
    int waiting = 0;
    ioctl(fd, FIONREAD, &waiting);
    while (waiting > 0) {
        ssize_t length = recv(fd, NULL, 0, MSG_DONTWAIT | MSG_TRUNC);
        if (length < 0)
            return;
        waiting -= (int)MAX(length, 1);
    }
}

struct card *card_open(struct session *session)
{
    struct card *card = NEW(struct card);
    int frames = session_network(session);
    drop_waiting_frames(frames);
    *card = (struct card){.session = session,
                          .watch = watch_new(session->tree->loop, frames, 0, on_first_frame, card),
                          .link = -1};
    return card;
}

void card_connect(struct card *card)
{
    watch_set(card->watch, EPOLLIN);
}

void card_close(struct card *card)
{
    if (!card)
        return;
    stop_watching(card);
    channel_free(card->channel);
    child_release(card->child);
    fd_close(&card->link);
    free(card);
}
