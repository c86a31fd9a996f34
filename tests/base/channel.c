#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"

struct rig {
    struct loop *loop;
    struct channel *channel;
    int peer;
    struct buffer bytes;
    size_t messages, fds, drains;
    bool closed, free_on_message;
    char why[80];
};

static void on_message(void *context, struct message *message)
{
    struct rig *rig = context;
    cr_assert_eq(message->id, rig->messages++);
    buffer_append(&rig->bytes, message->data, message->length);
    cr_assert_eq(message->fd_count, message->type);
    rig->fds += message->fd_count;
    if (rig->free_on_message) {
        channel_free(rig->channel);
        rig->channel = NULL;
    }
}

static void on_closed(void *context, const char *why)
{
    struct rig *rig = context;
    rig->closed = true;
    snprintf(rig->why, sizeof(rig->why), "%s", why ? why : "");
}

static void on_drained(void *context)
{
    ((struct rig *)context)->drains++;
}

static const struct channel_ops ops = {on_message, on_closed, on_drained};

static void rig_open(struct rig *rig, size_t limit)
{
    struct error err;
    int ours;
    *rig = (struct rig){.loop = loop_new(&err)};
    cr_assert_eq(socket_pair(SOCK_STREAM, &ours, &rig->peer, &err), 0);
    rig->channel = channel_new(rig->loop, ours, limit, &ops, rig);
}

static void rig_close(struct rig *rig)
{
    channel_free(rig->channel);
    fd_close(&rig->peer);
    buffer_free(&rig->bytes);
    loop_free(rig->loop);
}

static void peer_sends(const struct rig *rig, uint32_t id, const char *text)
{
    struct error err;
    cr_assert_eq(message_send(rig->peer,
                              &(struct message){.id = id, .data = text, .length = strlen(text)},
                              &err),
                 0);
}

Test(channel, queued_messages_keep_their_order_and_descriptors)
{
    struct rig rig;
    rig_open(&rig, MIB);
    struct rig sender = {0};
    struct channel *out = channel_new(rig.loop, fd_take(&rig.peer), 0, &ops, &sender);
    AUTO_FREE uint8_t *data = alloc_zeroed(100000, 1);
    for (uint32_t i = 0; i < 50; i++) {
        AUTO_CLOSE int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        memset(data, (int)i, 100000);
        channel_send(out, &(struct message){(uint16_t)(i % 3), i, data, 100000, {fd, fd}, i % 3});
    }
    cr_assert_gt(channel_queued(out), 0);
    while (rig.messages < 50 && !rig.closed)
        loop_run_once(rig.loop, -1);
    cr_assert_eq(rig.fds, 49);
    cr_assert_eq(sender.drains, 1);
    for (size_t i = 0; i < rig.bytes.length; i += 9973)
        cr_assert_eq(rig.bytes.data[i], i / 100000);
    channel_free(out);
    rig_close(&rig);
}

Test(channel, small_messages_that_are_sent_together_keep_their_descriptors_apart)
{
    enum {
        COUNT = 20000,
        EVERY = 500
    };
    struct rig rig;
    rig_open(&rig, 1);
    struct rig sender = {0};
    struct channel *out = channel_new(rig.loop, fd_take(&rig.peer), 0, &ops, &sender);
    AUTO_CLOSE int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (uint32_t i = 0; i < COUNT; i++) {
        uint16_t fd_count = i % EVERY == 0;
        channel_send(out,
                     &(struct message){fd_count, i, &(uint8_t){(uint8_t)i}, 1, {fd}, fd_count});
    }
    cr_assert_gt(channel_queued(out), COUNT);
    while (rig.messages < COUNT && !rig.closed)
        loop_run_once(rig.loop, -1);
    cr_assert(rig.fds == COUNT / EVERY && channel_queued(out) == 0, "%s", rig.why);
    for (size_t i = 0; i < COUNT; i++)
        cr_assert_eq(rig.bytes.data[i], (uint8_t)i);
    channel_free(out);
    rig_close(&rig);
}

Test(channel, messages_arrive_before_the_close)
{
    struct rig rig;
    rig_open(&rig, 16);
    peer_sends(&rig, 0, "goodbye");
    fd_close(&rig.peer);
    channel_send_data(rig.channel, 0, 0, "unheard", 7);
    while (!rig.closed)
        loop_run_once(rig.loop, -1);
    cr_assert_eq(rig.messages, 1);
    cr_assert_str_eq(rig.why, "");
    rig_close(&rig);
}

Test(channel, bad_framing_closes_it_with_the_cause)
{
    static const struct {
        uint32_t header[3];
        const char *why;
    } cases[] = {
        {{17, 0, 0}, "a message is longer than its limit"},
        {{UINT32_MAX, 0, 0}, "a message is longer than its limit"},
        {{0, 1 << 16, 0}, "a message lacks its descriptors"},
        {{5, 0, 0}, "a message is cut off"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        rig_open(&rig, 16);
        fd_write_all(rig.peer, cases[i].header, sizeof(cases[i].header));
        fd_close(&rig.peer);
        while (!rig.closed)
            loop_run_once(rig.loop, -1);
        cr_assert_str_eq(rig.why, cases[i].why);
        cr_assert_eq(rig.messages, 0);
        rig_close(&rig);
    }
}

Test(channel, a_callback_may_free_it)
{
    struct rig rig;
    rig_open(&rig, 16);
    rig.free_on_message = true;
    peer_sends(&rig, 0, "one");
    peer_sends(&rig, 1, "two");
    loop_run_once(rig.loop, -1);
    loop_run_once(rig.loop, 0);
    cr_assert_eq(rig.messages, 1);
    rig_close(&rig);
}

Test(channel, the_blocking_reader_keeps_to_its_limit)
{
    struct rig rig;
    rig_open(&rig, 16);
    struct error err;
    struct message message;
    AUTO_BUFFER struct buffer storage = {0};
    channel_send_data(rig.channel, 7, 9, "four", 4);
    channel_send_data(rig.channel, 7, 9, "five!", 5);
    cr_assert_eq(message_receive(rig.peer, 4, &storage, &message, &err), 1);
    cr_assert(message.type == 7 && message.id == 9 && memcmp(message.data, "four", 4) == 0);
    cr_assert_eq(message_receive(rig.peer, 4, &storage, &message, &err), -1);
    rig_close(&rig);
}

Test(channel, a_failure_always_has_a_cause)
{
    struct error err;
    cr_assert_eq(message_failure(&(struct message){.data = "no room!", .length = 7}, "it", &err),
                 -1);
    cr_assert_str_eq(err.text, "no room");
    for (size_t length = 0; length < 3; length++) {
        message_failure(&(struct message){.data = "\0x", .length = length}, "it", &err);
        cr_assert_str_eq(err.text, "it failed, and did not say why");
    }
}
