/* The devices' saved state, forged with its checksums right. What loads is then driven.
 *
 * Covers: snapshot/state.c devices/virtio.c */
#include "tests/fuzz/forgery.h"
#include "tests/fuzz/machine.h"

void fuzz_one(struct input input)
{
    static const char *const names[] = {"vsock", "net", "rng", "balloon", "blk"};
    struct device_target target = {.name = names[take_byte(&input) % COUNT_OF(names)]};
    struct machine machine;
    struct error err;
    AUTO_BUFFER struct buffer saved = {0};
    AUTO_BUFFER struct buffer forged = {0};
    machine_start(&machine, &target);
    machine_save(&machine, &saved);
    forgery_take_state(&input, &saved, &forged);

    machine.honest = false;
    if (machine_load(&machine, &forged, &err)) {
        CHECK(!buffers_equal(&saved, &forged));
        check_error(&err);
    } else {
        while (input.length > 0)
            machine_step(&machine, &input);
        machine_settle(&machine);
    }
    machine_stop(&machine);
}
