#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"

Test(process, a_child_gets_only_the_descriptors_and_variables_named)
{
    struct error err;
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    AUTO_CLOSE int leaky = fcntl(ends[1], F_DUPFD, 9);
    setenv("SECRET", "x", 1);
    char script[] = "echo \"[$SECRET]\"; test -e /proc/$$/fd/9 && echo leaked; exit 3";
    struct process_plan plan = {.path = "sh",
                                .argv = (char *[]){"sh", "-c", script, NULL},
                                .fds = (int[]){-1, ends[1]},
                                .fd_count = 2};
    pid_t pid = process_spawn(&plan, &err);
    fd_close(&leaky);
    close(ends[1]);

    AUTO_BUFFER struct buffer out = {0};
    int status = 0;
    char how[64];
    cr_assert(fd_read_all(ends[0], 100, &out) == 0 && waitpid(pid, &status, 0) == pid);
    cr_assert_eq(out.length, 3);
    process_describe_end(status, how, sizeof(how));
    cr_assert_str_eq(how, "exited with status 3");
}

Test(process, a_missing_program_is_an_error_and_leaves_no_child)
{
    struct error err;
    cr_assert_eq(process_spawn(&(struct process_plan){.path = "/no/such"}, &err), -1);
    cr_assert_str_eq(err.text, "cannot start '/no/such': No such file or directory");
    cr_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}
