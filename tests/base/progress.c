#include <criterion/criterion.h>
#include <fcntl.h>
#include <pty.h>
#include <string.h>

#include "base/clock.h"
#include "base/progress.h"

struct screen {
    int fd;
    char text[512];
};

/* Makes stderr a terminal of that width, or a pipe if it is 0. */
static struct screen watch_stderr(unsigned short columns)
{
    int ends[2];
    unsetenv("TERM");
    cr_assert_eq(columns
                     ? openpty(&ends[0], &ends[1], NULL, NULL, &(struct winsize){.ws_col = columns})
                     : pipe(ends),
                 0);
    cr_assert_geq(dup2(ends[1], STDERR_FILENO), 0);
    return (struct screen){.fd = ends[0]};
}

/* All that was written since the last call. A terminal passes it on in its own time. */
static const char *shown(struct screen *screen)
{
    size_t length = 0;
    cr_assert_eq(write(STDERR_FILENO, "", 1), 1);
    do
        cr_assert_eq(read(screen->fd, &screen->text[length], 1), 1);
    while (screen->text[length++] && length < sizeof(screen->text));
    return screen->text;
}

static void add_when_due(struct progress *progress, uint64_t bytes)
{
    progress->start_ns = clock_monotonic_ns();
    progress->next_ns = 0;
    progress_add(progress, bytes);
}

Test(progress, work_that_ends_soon_prints_nothing)
{
    struct screen screen = watch_stderr(0);
    struct progress progress = progress_begin(MIB, "copying");
    progress_add(&progress, MIB);
    progress_end(&progress);
    cr_assert_str_empty(shown(&screen));
}

Test(progress, a_log_gets_plain_lines_and_few_of_them)
{
    struct screen screen = watch_stderr(0);
    struct progress progress = progress_begin(4 * MIB, "copying '%s'", "a\033[2Jb");
    add_when_due(&progress, MIB);
    progress_add(&progress, MIB);
    progress_end(&progress);
    cr_assert_str_eq(shown(&screen), "carrel: copying 'a\\x1b[2Jb': 25% of 4 MiB, 0 s\n");
}

Test(progress, a_terminal_gets_a_bar_that_is_taken_away)
{
    struct screen screen = watch_stderr(80);
    struct progress progress = progress_begin(4 * MIB, "copying");
    add_when_due(&progress, 2 * MIB);
    cr_assert_str_eq(shown(&screen),
                     "\r\033[Kcopying [############            ] 50% of 4 MiB, 0 s");
    add_when_due(&progress, 9 * MIB);
    cr_assert(strstr(shown(&screen), "#] 100% of"), "a file that grew ends at 100%%");
    progress_end(&progress);
    cr_assert_str_eq(shown(&screen), "\r\033[K");
}

Test(progress, a_bar_never_wraps_or_splits_a_character)
{
    for (unsigned short columns = 1; columns < 100; columns++) {
        struct screen screen = watch_stderr(columns);
        struct progress progress =
            progress_begin(MIB, "copying 'ééééééééééééééééééééééééééééééééé'");
        add_when_due(&progress, 1);
        const char *line = shown(&screen);
        cr_assert_lt(strlen(line), columns + strlen("\r\033[K"));
        cr_assert_null(strstr(line, "\xc3 "));
        close(screen.fd);
    }
}
