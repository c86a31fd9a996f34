#include <sys/wait.h>

#include "tests/devices/vsock_driver.h"

Test(vsock_restore, old_connection_is_reset_before_a_new_one_is_requested)
{
    AUTO_RIG struct rig *rig = rig_new();
    AUTO_BUFFER struct buffer saved = {0};
    struct error err;
    struct guest guest = guest_start(rig, 4);
    struct link old = link_open(&guest, 7);
    host_dial(&guest, 8); /* the guest never hears of this one */
    rig_save(rig, &saved);
    cr_assert_eq(rig_load(rig, &saved, &err), 0);
    struct link fresh = host_dial(&guest, 7);
    bus_resume(rig->bus);
    guest_expect(&guest, &old, VIRTIO_VSOCK_OP_RST);
    guest_answer(&guest, &fresh);
    cr_assert_neq(fresh.host_port, old.host_port);
    cr_assert(host_sees_end(&old));
    guest_expect_nothing(&guest);
}

Test(vsock_restore, transmit_descriptor_that_was_waiting_is_served_without_a_kick)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link old = link_open(&guest, 7);
    struct virtio_vsock_hdr header = guest_header(&old, VIRTIO_VSOCK_OP_RW);
    header.len = 5;
    guest_queue(&guest, header, "stale", 5);
    rig_restore(rig);
    driver_collect(&guest.driver, VSOCK_TX);
    while (guest_receive(&guest, &header))
        cr_assert_eq(header.op, VIRTIO_VSOCK_OP_RST);

    /* The driver kicks only if the device has asked again. */
    struct link fresh = link_open(&guest, 7);
    guest_write(&guest, &fresh, "alive", 5);
    host_expect_text(&fresh, "alive");
}

Test(vsock_restore, blocked_reader_is_reset_across_two_restores)
{
    AUTO_RIG struct rig *rig = rig_new();
    AUTO_BUFFER struct buffer saved = {0};
    struct error err;
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    rig_save(rig, &saved);
    cr_assert_eq(rig_load(rig, &saved, &err), 0);
    rig_restore(rig); /* saved again before the device had a turn */
    guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
    guest_expect_nothing(&guest);
}

Test(vsock_restore, reset_that_the_guest_has_not_seen_interrupts_again)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    driver_write(&guest.driver, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
    rig_restore(rig);
    rig_restore(rig);
    cr_assert(driver_interrupted(&guest.driver));
    guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
    guest_expect_nothing(&guest);
}

Test(vsock_restore, guest_that_waits_for_an_answer_is_reset)
{
    AUTO_RIG struct rig *rig = rig_new();
    struct guest guest = guest_start(rig, 0);
    struct link link = {.host_port = 80, .guest_port = 1000};
    guest_send(&guest, &link, VIRTIO_VSOCK_OP_REQUEST);
    rig_restore(rig);
    rig_restore(rig);
    guest_add_rx_buffers(&guest, 1);
    guest_expect(&guest, &link, VIRTIO_VSOCK_OP_RST);
}

static bool clone_resets_the_connection(struct guest *guest, const struct buffer *saved)
{
    struct rig *rig = guest->rig;
    struct error err;
    loop_disown(rig->config.loop);
    bus_free(rig->bus);
    loop_free(rig->config.loop);
    rig->config.loop = loop_new(&err);
    rig->bus = bus_new(&rig->config, &err);
    struct state state = state_loader(saved->data, saved->length);
    bus_state(rig->bus, &state);
    bus_resume(rig->bus);
    rig_settle(rig);
    return state_finish(&state, &err) == 0 && driver_used_count(&guest->driver, VSOCK_RX) == 1;
}

Test(vsock_restore, saving_and_forking_leave_the_parent_undisturbed)
{
    AUTO_RIG struct rig *rig = rig_new();
    AUTO_BUFFER struct buffer saved = {0};
    struct guest guest = guest_start(rig, 4);
    struct link link = link_open(&guest, 7);
    host_write(&link, "before");
    rig_save(rig, &saved);
    pid_t child = fork();
    if (child == 0)
        _exit(!clone_resets_the_connection(&guest, &saved));
    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);

    guest_expect_text(&guest, &link, "before");
    host_write(&link, "after");
    guest_expect_text(&guest, &link, "after");
    guest_write(&guest, &link, "reply", 5);
    host_expect_text(&link, "reply");
}
