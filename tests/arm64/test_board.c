#include <criterion/criterion.h>
#include <string.h>

#include "base/clock.h"
#include "vmm/arm64/board.h"

#define PC 0x6030000000100040
#define FPSR 0x60200000001000d4
#define V0 0x6040000000100054
#define SVE_Z0 0x6080000000150000
#define RATE 25000000

static struct board *busy_board(void)
{
    struct board *board = board_new(2);
    board->counter = (struct counter){RATE, 12345};
    memset(board->distributor, 7, sizeof(board->distributor));
    for (uint8_t i = 0; i < 2; i++) {
        struct cpu_state *cpu = &board->cpus[i];
        cpu->powered_off = i;
        cpu->has_serror = cpu->has_syndrome = !i;
        cpu->syndrome = 9 + i;
        cpu->register_count = 3;
        cpu->registers[0] = (struct cpu_register){PC, {[0] = i, [7] = 1}};
        cpu->registers[1] = (struct cpu_register){FPSR, {[3] = 2}};
        cpu->registers[2] = (struct cpu_register){V0, {[15] = 3}};
        memset(cpu->redistributor, 4 + i, sizeof(cpu->redistributor));
        memset(cpu->interface, 6 + i, sizeof(cpu->interface));
    }
    return board;
}

static int pass_through(struct board *from, struct board *to, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    struct state saver = state_saver(&saved);
    board_encode(from, &saver);
    if (state_finish(&saver, err))
        return -1;
    struct state loader = state_loader(saved.data, saved.length);
    board_encode(to, &loader);
    return state_finish(&loader, err);
}

Test(board, every_register_comes_back)
{
    AUTO_FREE struct board *from = busy_board();
    AUTO_FREE struct board *to = board_new(2);
    struct error err;
    cr_assert_eq(pass_through(from, to, &err), 0, "%s", err.text);
    cr_assert(to->counter.hz == RATE && to->counter.ticks == 12345);
    cr_assert_arr_eq(to->distributor, from->distributor, sizeof(to->distributor));
    cr_assert_arr_eq(to->cpus, from->cpus, 2 * sizeof(to->cpus[0]));
}

Test(board, refuses_another_count_of_vcpus)
{
    AUTO_FREE struct board *from = busy_board();
    AUTO_FREE struct board *to = board_new(1);
    struct error err;
    cr_assert_eq(pass_through(from, to, &err), -1);
    cr_assert_not_null(strstr(err.text, "it has 2 vCPUs"), "%s", err.text);
}

Test(board, holds_no_register_of_another_size_class_or_architecture)
{
    cr_assert(board_register_size(FPSR) == 4 && board_register_size(V0) == 16);
    const uint64_t refused[] = {SVE_Z0,
                                0x6030000000150000,
                                0x6050000000100054,
                                0x6010000000100040,
                                0x4030000000100040,
                                0x6030000100100040};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_expect_eq(board_register_size(refused[i]), 0, "%zu", i);
}

static uint64_t seconds_after(uint32_t hz, uint64_t asleep)
{
    struct counter counter = {hz, 0};
    counter_advance(&counter, asleep * NS_PER_SECOND);
    return counter.ticks / hz;
}

/* At 25 MHz and at 1 GHz, Linux says that its scheduler's clock "wraps every 4398046511100ns" or
 * so, which is half of its period. */
Test(counter, never_jumps_into_the_second_half_of_the_schedulers_period)
{
    const uint32_t rates[] = {RATE, 1000000000};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        cr_assert_eq(seconds_after(rates[i], 4000), 4000);
        cr_assert_eq(seconds_after(rates[i], 6000), 4388);
        cr_assert_eq(seconds_after(rates[i], 9000), 9000);
    }
}

Test(counter, moves_on_by_30_days_at_most)
{
    uint64_t month = 30ULL * 86400;
    uint64_t moved = seconds_after(RATE, 100 * month);
    cr_assert(moved <= month && moved > month - 4410);
}
