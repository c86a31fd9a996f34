#include "tests/devices/rig.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"

uint8_t pattern_at(size_t offset)
{
    return (uint8_t)(offset ^ (offset >> 8) * 7 ^ (offset >> 16) * 31);
}

void pattern_fill(uint8_t *out, size_t offset, size_t length)
{
    for (size_t i = 0; i < length; i++)
        out[i] = pattern_at(offset + i);
}

bool pattern_matches(const uint8_t *bytes, size_t offset, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != pattern_at(offset + i))
            return false;
    }
    return true;
}

static int make_disk(void)
{
    AUTO_FREE uint8_t *bytes = alloc_zeroed(RIG_DISK_SIZE, 1);
    pattern_fill(bytes, 0, RIG_DISK_SIZE);
    int fd = memfd_create("disk", MFD_CLOEXEC);
    cr_assert_eq(fd_write_all(fd, bytes, RIG_DISK_SIZE), 0);
    return fd;
}

/* A page that faults lies on each side, so that a stray access cannot pass unseen. */
static struct guest_region make_region(uint64_t address, uint64_t size)
{
    uint8_t *map = mmap(NULL, size + 2 * GUEST_PAGE_SIZE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(map, MAP_FAILED);
    cr_assert_eq(mprotect(map + GUEST_PAGE_SIZE, size, PROT_READ | PROT_WRITE), 0);
    return (struct guest_region){address, size, map + GUEST_PAGE_SIZE};
}

static void on_incoming(void *context, uint32_t port, uint32_t token)
{
    struct rig *rig = context;
    rig->incoming_count++;
    rig->incoming_port = port;
    rig->incoming_token = token;
}

static void on_interrupt(void *context, uint32_t irq)
{
    struct rig *rig = context;
    rig->raised |= 1U << irq;
    if (rig->on_interrupt)
        rig->on_interrupt();
}

static void reopen(struct disk **disk, int *fd)
{
    if (*disk) {
        *fd = dup(*fd);
        disk_close(*disk);
    }
    *disk = disk_open(fd, 1, &(struct error){0});
}

void rig_reopen_disks(struct rig *rig)
{
    reopen(&rig->config.image, &rig->image);
    reopen(&rig->config.disks[0], &rig->volume);
}

struct rig *rig_new(void)
{
    struct error err;
    struct rig *rig = NEW(struct rig);
    int console[2];
    cr_assert_eq(pipe2(console, O_NONBLOCK | O_CLOEXEC), 0);
    rig->memory = (struct guest_memory){
        {make_region(0, RIG_LOW_SIZE), make_region(RIG_HIGH_ADDRESS, RIG_HIGH_SIZE)}, 2};
    rig->config = (struct bus_config){
        .loop = loop_new(&err),
        .memory = &rig->memory,
        .vmgenid_address = RIG_VMGENID_ADDRESS,
        .console_fd = console[1],
        .disk_count = 1,
        .mac = {2, 3, 4, 5, 6, 7},
        .mtu = RIG_MTU,
        .interrupt = on_interrupt,
        .interrupt_context = rig,
        .vsock_incoming = on_incoming,
        .context = rig,
    };
    cr_assert_eq(socket_pair(SOCK_SEQPACKET, &rig->network, &rig->config.network_fd, &err), 0);
    rig->console = console[0];
    rig->image = make_disk();
    rig->volume = make_disk();
    rig_reopen_disks(rig);
    rig->next_free = 16 * GUEST_PAGE_SIZE;
    rig->bus = bus_new(&rig->config, &err);
    cr_assert_not_null(rig->bus, "%s", err.text);
    bus_resume(rig->bus);
    return rig;
}

void rig_free(struct rig *rig)
{
    bus_free(rig->bus);
    loop_free(rig->config.loop);
    fd_close(&rig->console);
    fd_close(&rig->network);
    fd_close(&rig->config.console_fd);
    fd_close(&rig->config.network_fd);
    disk_close(rig->config.image);
    disk_close(rig->config.disks[0]);
    for (size_t i = 0; i < rig->memory.region_count; i++) {
        const struct guest_region *region = &rig->memory.regions[i];
        munmap(region->host - GUEST_PAGE_SIZE, region->size + 2 * GUEST_PAGE_SIZE);
    }
    free(rig);
}

void rig_free_at(struct rig **rig)
{
    rig_free(*rig);
}

void rig_settle(struct rig *rig)
{
    /* Every descriptor is local, so nothing is ever on its way: rounds, not time, are needed. */
    for (int round = 0; round < 24; round++)
        loop_run_once(rig->config.loop, 0);
}

bool rig_goes_idle(struct rig *rig)
{
    enum {
        WAIT_MS = 2,
        ROUNDS = 20
    };
    rig_settle(rig);
    uint64_t start = clock_monotonic_ns();
    for (int round = 0; round < ROUNDS; round++)
        loop_run_once(rig->config.loop, WAIT_MS);
    return clock_monotonic_ns() - start >= NS_PER_MS * WAIT_MS * ROUNDS;
}

void rig_save(struct rig *rig, struct buffer *out)
{
    struct error err;
    struct state state = state_saver(out);
    bus_pause(rig->bus);
    bus_state(rig->bus, &state);
    cr_assert_eq(state_finish(&state, &err), 0, "%s", err.text);
    bus_resume(rig->bus);
}

int rig_load(struct rig *rig, const struct buffer *saved, struct error *err)
{
    bus_free(rig->bus);
    rig->raised = 0;
    rig->bus = bus_new(&rig->config, err);
    cr_assert_not_null(rig->bus, "%s", err->text);
    struct state state = state_loader(saved->data, saved->length);
    bus_state(rig->bus, &state);
    return state_finish(&state, err);
}

void rig_restore(struct rig *rig)
{
    struct error err;
    AUTO_BUFFER struct buffer saved = {0};
    rig_save(rig, &saved);
    cr_assert_eq(rig_load(rig, &saved, &err), 0, "%s", err.text);
    bus_resume(rig->bus);
    rig_settle(rig);
}

const struct bus_slot *rig_slot(const struct rig *rig, const char *name, size_t instance)
{
    size_t count;
    const struct bus_slot *slots = bus_slots(rig->bus, &count);
    size_t index = 0;
    while (index < count && strcmp(slots[index].name, name) != 0)
        index++;
    cr_assert_lt(index + instance, count, "there is no %s", name);
    return &slots[index + instance];
}

bool rig_interrupted(struct rig *rig, const struct bus_slot *slot)
{
    uint32_t pin = 1U << slot->irq;
    return atomic_fetch_and(&rig->raised, ~pin) & pin;
}

uint64_t rig_allocate(struct rig *rig, size_t size)
{
    uint64_t address = rig->next_free;
    rig->next_free += roundup(size, GUEST_PAGE_SIZE);
    cr_assert_leq(rig->next_free, RIG_LOW_SIZE);
    return address;
}

void *rig_at(const struct rig *rig, uint64_t address)
{
    return guest_memory_at(&rig->memory, address, 1);
}

uint32_t rig_random(struct rig *rig, uint64_t bound)
{
    rig->seed = rig->seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)((rig->seed >> 32) % bound);
}
