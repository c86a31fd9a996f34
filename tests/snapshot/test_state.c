#include "snapshot/state.h"
#include "tests/snapshot/fixture.h"

struct device {
    bool ready;
    uint8_t status;
    uint16_t index;
    uint32_t count;
    uint64_t address;
};

static void device_state(struct state *state, struct device *device)
{
    state_begin(state, "device", 2);
    state_bool(state, &device->ready);
    state_u8(state, &device->status);
    state_u16(state, &device->index);
    state_count(state, &device->count, 8);
    state_u64(state, &device->address);
    state_end(state);
}

static int load(const struct buffer *saved, size_t length, struct device *device, struct error *err)
{
    struct state state = state_loader(saved->data, length);
    device_state(&state, device);
    return state_finish(&state, err);
}

Test(state, fields_come_back_and_any_damage_is_noticed)
{
    struct error err = {0};
    AUTO_BUFFER struct buffer saved = {0};
    struct device device = {true, 15, 65535, 8, 1ULL << 40};
    struct device loaded = {0};
    struct state saver = state_saver(&saved);
    device_state(&saver, &device);
    SUCCEEDS(state_finish(&saver, &err));
    SUCCEEDS(load(&saved, saved.length, &loaded, &err));
    cr_assert_arr_eq(&loaded, &device, sizeof(device));

    for (size_t i = 0; i < saved.length; i++) {
        REFUSED(load(&saved, i, &loaded, &err), "cut off");
        saved.data[i] ^= 0x10;
        REFUSED(load(&saved, saved.length, &loaded, &err), "state section 'device'");
        cr_assert_eq(loaded.address, 0);
        saved.data[i] ^= 0x10;
    }
    buffer_append(&saved, "", 1);
    REFUSED(load(&saved, saved.length, &loaded, &err), "unknown data follows");
}

Test(state, well_formed_section_that_does_not_fit_is_refused)
{
    struct error err = {0};
    struct {
        const char *name, *reason;
        size_t length;
        uint32_t version;
        uint8_t fields[20];
    } cases[] = {
        {"other", "another section", 16, 2, {0}},
        {"device", "version 3 needs a newer Carrel", 16, 3, {0}},
        {"device", "shorter than its fields", 15, 2, {0}},
        {"device", "longer than its fields", 17, 2, {0}},
        {"device", "a flag is 2", 16, 2, {2}},
        {"device", "a count is 9", 16, 2, {[4] = 9}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER struct buffer saved = {0};
        struct state saver = state_saver(&saved);
        state_begin(&saver, cases[i].name, cases[i].version);
        state_bytes(&saver, cases[i].fields, cases[i].length);
        state_end(&saver);
        struct device loaded = {0};
        REFUSED(load(&saved, saved.length, &loaded, &err), cases[i].reason);
        cr_assert_eq(loaded.count, 0);
    }
}

Test(state, reader_learns_an_older_version)
{
    AUTO_BUFFER struct buffer saved = {0};
    struct state saver = state_saver(&saved);
    state_begin(&saver, "device", 1);
    state_end(&saver);
    struct state loader = state_loader(saved.data, saved.length);
    cr_assert_eq(state_begin(&loader, "device", 2), 1);
}
