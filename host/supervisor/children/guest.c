#include "host/supervisor/children/guest.h"

#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"

#define ANSWER_DEADLINE_MS 60000
#define LOSS_DELAY_MS 500
/* Input and a command for every job at once; only a guest that has stopped reading gets here. */
#define MAX_UNREAD (GUEST_MAX_JOBS * (GUEST_WINDOW + GUEST_MAX_COMMAND))

struct guest_link {
    struct loop *loop;
    const struct guest_link_ops *ops;
    void *context;
    struct channel *channel;
    struct timer *deadline;
    bool awake, is_older;
    struct error loss; /* empty until the channel has closed */
    guest_done *done;  /* of the command that is waiting for GUEST_DONE */
};

static void fail(struct guest_link *link, const char *why)
{
    struct error err;
    error_set(&err, "%s", why);
    link->ops->lost(link->context, &err);
}

static void on_deadline(void *context)
{
    struct guest_link *link = context;
    fail(link, link->loss.text[0] ? link->loss.text
               : link->awake      ? "the guest has stopped answering"
                                  : "the guest did not come up in time");
}

struct guest_link *guest_link_new(struct loop *loop, const struct guest_link_ops *ops,
                                  void *context)
{
    struct guest_link *link = NEW(struct guest_link);
    *link = (struct guest_link){.loop = loop, .ops = ops, .context = context};
    link->deadline = timer_new(loop, on_deadline, link);
    guest_link_restart_deadline(link);
    return link;
}

void guest_link_free(struct guest_link *link)
{
    if (!link)
        return;
    channel_free(link->channel);
    timer_free(link->deadline);
    free(link);
}

void guest_link_restart_deadline(struct guest_link *link)
{
    if (link)
        timer_start(link->deadline, clock_scaled(ANSWER_DEADLINE_MS));
}

bool guest_link_is_awake(const struct guest_link *link)
{
    return link && link->awake;
}

bool guest_link_is_older(const struct guest_link *link)
{
    return link && link->is_older;
}

void guest_link_send(struct guest_link *link, uint16_t type, uint32_t id, const void *data,
                     size_t length)
{
    if (!guest_link_is_awake(link))
        return;
    if (channel_queued(link->channel) > MAX_UNREAD)
        timer_start(link->deadline, 0);
    else
        channel_send_data(link->channel, type, id, data, length);
}

static void command(struct guest_link *link, uint16_t type, uint32_t id, const char *text,
                    guest_done *done)
{
    link->done = done;
    guest_link_restart_deadline(link);
    guest_link_send(link, type, id, text, strlen(text));
}

void guest_link_mount(struct guest_link *link, uint32_t volume, const char *path, guest_done *done)
{
    command(link, GUEST_MOUNT, volume, path, done);
}

void guest_link_shut_down(struct guest_link *link, guest_done *done)
{
    command(link, GUEST_SHUT_DOWN, 0, "", done);
}

void guest_link_warm_up(struct guest_link *link, guest_done *done)
{
    command(link, GUEST_WARM_UP, 0, "", done);
}

static void take_awake(struct guest_link *link, const struct message *message)
{
    uint32_t words[1 + GUEST_MAX_JOBS];
    if (message->type != GUEST_AWAKE || message->length < sizeof(words[0]) ||
        message->length > sizeof(words) || message->length % sizeof(words[0])) {
        fail(link, "the guest did not confirm that it is awake");
        return;
    }
    memcpy(words, message->data, message->length);
    if (words[0] < GUEST_OLDEST_VERSION || words[0] > GUEST_PROTOCOL_VERSION) {
        fail(link, words[0] < GUEST_OLDEST_VERSION ? "the guest speaks an unknown protocol"
                                                   : "the guest was started by a newer Carrel");
        return;
    }
    link->awake = true;
    link->is_older = words[0] < GUEST_PROTOCOL_VERSION;
    timer_stop(link->deadline);
    link->ops->awake(link->context, words + 1, message->length / sizeof(words[0]) - 1);
}

static void take_done(struct guest_link *link, uint32_t code)
{
    struct error err;
    guest_done *done = link->done;
    link->done = NULL;
    timer_stop(link->deadline);
    error_set(&err, "the guest cannot mount or unmount a volume: %s", strerror((int)code));
    if (code == ENODEV)
        error_set(&err, "the guest's kernel has no driver for ext4, which volumes need");
    if (code == EBUSY)
        error_set(
            &err,
            "the guest cannot mount or unmount a volume, since a program is using its folder");
    done(link->context, code ? &err : NULL);
}

static void on_message(void *context, struct message *message)
{
    struct guest_link *link = context;
    uint32_t code;
    if (!link->awake)
        take_awake(link, message);
    else if (message->type == GUEST_DONE && link->done &&
             message_copy(message, &code, sizeof(code)))
        take_done(link, code);
    else
        link->ops->message(link->context, message);
}

/* The loss is reported after a delay: usually the VMM is ending too, and gives a better cause. */
static void on_closed(void *context, const char *why)
{
    struct guest_link *link = context;
    if (!link->awake)
        return; /* it gave up waiting for a busy host, and will connect again */
    error_set(&link->loss, "carrel-init in the guest has hung up");
    if (why)
        error_set(&link->loss, "the link to carrel-init in the guest broke: %s", why);
    timer_start(link->deadline, clock_scaled(LOSS_DELAY_MS));
}

bool guest_link_expects(const struct guest_link *link, uint32_t port)
{
    return port == GUEST_PORT_INIT && link && !link->awake;
}

int guest_link_accept(struct guest_link *link, const char *id)
{
    static const struct channel_ops ops = {.message = on_message, .closed = on_closed};
    struct guest_wake wake;
    struct error ignored;
    int ours = -1;
    int theirs = -1;
    if (random_fill(wake.seed, sizeof(wake.seed), &ignored) ||
        socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &ours, &theirs, &ignored))
        return -1;
    channel_free(link->channel);
    link->channel = channel_new(link->loop, ours, GUEST_CHUNK, &ops, link);
    channel_send_data(link->channel, GUEST_NAME, 0, id, strlen(id));
    wake.real_time_ns = clock_real_ns();
    channel_send_data(link->channel, GUEST_WAKE, 0, &wake, sizeof(wake));
    return theirs;
}
