#include <criterion/criterion.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "host/broker/ledger.h"
#include "tests/base/scratch.h"

static const struct ledger ledger = {.path = "ledgers/tree", .grant = 100};

TestSuite(ledger, .init = scratch_enter, .fini = scratch_leave);

static bool pay(const struct ledger *from, uint64_t cost)
{
    struct error err;
    bool paid;
    AUTO_CLOSE int debited = ledger_debit(from, &cost, &paid, 1, &err);
    return debited >= 0 && paid;
}

static struct balance balance_of(const struct ledger *which)
{
    struct error err;
    struct balance balance;
    cr_assert_eq(ledger_read(which, &balance, &err), 0, "%s", err.text);
    return balance;
}

Test(ledger, reading_makes_no_file)
{
    cr_assert_eq(balance_of(&ledger).left, 100);
    cr_assert_neq(access("ledgers", F_OK), 0);
}

Test(ledger, pays_for_what_fits_and_no_more)
{
    struct error err;
    const uint64_t costs[] = {60, 41, UINT64_MAX, 40, 1};
    const bool expected[] = {true, false, false, true, false};
    bool paid[COUNT_OF(costs)];
    AUTO_CLOSE int debited = ledger_debit(&ledger, costs, paid, COUNT_OF(costs), &err);
    cr_assert_eq(ledger_sync(&ledger, debited, &err), 0);
    cr_assert_arr_eq(paid, expected, sizeof(paid));
    cr_assert_eq(ledger_add(&ledger, 5, &err), 0);
    cr_assert_eq(balance_of(&ledger).total, 105);
    cr_assert(!pay(&ledger, 6) && pay(&ledger, 5));
    cr_assert_eq(ledger_add(&ledger, UINT64_MAX, &err), -1);
}

Test(ledger, a_smaller_grant_on_resume_leaves_nothing)
{
    const struct ledger smaller = {ledger.path, 10};
    cr_assert(pay(&ledger, 50));
    cr_assert_eq(balance_of(&smaller).left, 0);
    cr_assert(!pay(&smaller, 1));
}

Test(ledger, costs_round_up)
{
    cr_assert_eq(ledger_units(log2(9)), 3169926);
    cr_assert_eq(ledger_units(3), 3000000);
    cr_assert_eq(ledger_units(NAN), ledger_units(INFINITY));
}

Test(ledger, processes_together_spend_the_grant_once)
{
    for (int i = 0; i < 4; i++) {
        if (fork() == 0) {
            int paid = 0;
            while (paid <= 100 && pay(&ledger, 1))
                paid++;
            _exit(paid);
        }
    }
    int total = 0;
    for (int status; wait(&status) > 0;)
        total += WEXITSTATUS(status);
    cr_assert_eq(total, 100);
}

Test(ledger, a_kill_refunds_nothing_and_leaves_no_lock)
{
    const struct ledger large = {ledger.path, 1000000};
    int told[2];
    cr_assert_eq(pipe(told), 0);
    pid_t child = fork();
    if (child == 0) {
        while (pay(&large, 1) && write(told[1], "x", 1) == 1)
            continue;
        _exit(0);
    }
    close(told[1]);
    uint64_t answered = 0;
    for (char byte; read(told[0], &byte, 1) == 1;) {
        if (++answered == 10)
            kill(child, SIGKILL);
    }
    waitpid(child, NULL, 0);
    cr_assert_geq(answered, 10);
    cr_assert_geq(balance_of(&large).spent, answered);
}

Test(ledger, damage_is_never_a_fresh_budget)
{
    struct error err;
    struct balance balance;
    cr_assert(pay(&ledger, 90));
    AUTO_CLOSE int fd = open(ledger.path, O_RDWR | O_CLOEXEC);
    for (uint64_t at = 0; at < 32; at++) {
        uint8_t byte;
        cr_assert_eq(fd_read_at(fd, &byte, 1, at), 0);
        cr_assert_eq(fd_write_at(fd, &(uint8_t){byte ^ 0x40}, 1, at), 0);
        cr_assert(!pay(&ledger, 1));
        cr_assert_eq(fd_write_at(fd, &byte, 1, at), 0);
    }
    cr_assert(pay(&ledger, 1));
    cr_assert_eq(ftruncate(fd, 0), 0);
    cr_assert(!pay(&ledger, 1));
    cr_assert_eq(ledger_read(&ledger, &balance, &err), -1);
    cr_assert_str_eq(err.text, "budget ledger 'ledgers/tree': it is cut off");
}

/* Returns the limit that was in force. */
static rlim_t limit_file_size(rlim_t size)
{
    struct rlimit before;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, before.rlim_max});
    return before.rlim_cur;
}

Test(ledger, a_debit_that_cannot_be_written_pays_for_nothing)
{
    /* First with no file yet, and then with one. */
    for (uint64_t spent = 0; spent < 2; spent++) {
        struct error err;
        bool paid[] = {true, true};
        rlim_t usual = limit_file_size(0);
        int result = ledger_debit(&ledger, (uint64_t[]){1, 2}, paid, COUNT_OF(paid), &err);
        limit_file_size(usual);
        cr_assert(result == -1 && !paid[0] && !paid[1]);
        cr_assert_str_eq(err.text, "budget ledger 'ledgers/tree': cannot write: File too large");
        cr_assert_eq(balance_of(&ledger).spent, spent);
        cr_assert(pay(&ledger, 1));
    }
}

Test(ledger, a_link_in_its_place_is_not_followed)
{
    struct error err;
    const struct ledger link = {"link", 100};
    cr_assert(pay(&ledger, 1) && symlink(ledger.path, link.path) == 0);
    cr_assert_eq(ledger_add(&link, 5, &err), -1);
    cr_assert_not_null(strstr(err.text, "budget ledger 'link': cannot open"));
    cr_assert_eq(balance_of(&ledger).total, 100);
}

Test(ledger, an_open_file_tells_what_was_spent)
{
    const struct ledger large = {ledger.path, ledger_units(8)};
    cr_assert(pay(&large, ledger_units(2.5)));
    AUTO_CLOSE int fd = open(large.path, O_RDONLY | O_CLOEXEC);
    cr_assert_eq(ledger_bits(ledger_spent_in(fd)), 2.5);
    cr_assert_eq(ledger_spent_in(-1), 0);
}
