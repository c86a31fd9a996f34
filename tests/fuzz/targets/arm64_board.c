/* The saved state of an arm64 machine, forged with its checksums right. What passes the checks is
 * what KVM would be given: each register's id must make it read no more than the value holds.
 *
 * Covers: vmm/arm64/board.c */
#include <linux/kvm.h>

#include "tests/fuzz/forgery.h"
#include "vmm/arm64/board.h"

static struct buffer saved;

static void save(struct board *board, struct buffer *out)
{
    struct state saver = state_saver(out);
    board_encode(board, &saver);
    CHECK(state_finish(&saver, &(struct error){0}) == 0);
}

void fuzz_set_up(void)
{
    AUTO_FREE struct board *board = board_new(1);
    board->counter.hz = 25000000;
    board->cpus[0].register_count = 2;
    board->cpus[0].registers[0].id = 0x6030000000100040; /* PC */
    board->cpus[0].registers[1].id = 0x6040000000100054; /* V0 */
    save(board, &saved);
}

void fuzz_one(struct input input)
{
    struct error err;
    AUTO_BUFFER struct buffer forged = {0};
    AUTO_BUFFER struct buffer again = {0};
    AUTO_FREE struct board *board = board_new(1);
    forgery_take_state(&input, &saved, &forged);
    struct state loader = state_loader(forged.data, forged.length);
    board_encode(board, &loader);
    if (state_finish(&loader, &err)) {
        CHECK(!buffers_equal(&saved, &forged));
        check_error(&err);
        return;
    }
    const struct cpu_state *cpu = &board->cpus[0];
    for (uint32_t i = 0; i < cpu->register_count; i++) {
        uint64_t id = cpu->registers[i].id;
        CHECK((id & KVM_REG_ARCH_MASK) == KVM_REG_ARM64);
        CHECK((id & KVM_REG_SIZE_MASK) <= KVM_REG_SIZE_U128);
    }
    counter_advance(&board->counter, take_number(&input, 8));
    save(board, &again);
    CHECK(again.length == forged.length);
}
