/* PID 1 of QEMU's guests, which have no vsock to the host. It enters the same root and sets up the
 * same network as carrel-init, and then serves the serial console.
 *
 * A request is a line of arguments with tabs between them. The answer is the command's output, and
 * then "=STATUS" on a line. An empty request is answered at once, and booting counts as one. */
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/log.h"
#include "base/process.h"
#include "guest/init/network.h"
#include "guest/init/root.h"

#define MAX_ARGUMENTS 15
#define NOT_RUN 127

static int serve(char *request)
{
    char *arguments[MAX_ARGUMENTS + 1] = {0};
    char *rest = NULL;
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        arguments[i] = strtok_r(i == 0 ? request : NULL, "\t\n", &rest);
    if (!arguments[0])
        return 0;

    struct error err;
    struct process_plan plan = {.path = arguments[0],
                                .argv = arguments,
                                .envp = (char *[]){"PATH=/usr/bin", NULL},
                                .fds = (int[]){-1, STDOUT_FILENO, STDERR_FILENO},
                                .fd_count = 3};
    int status = 0;
    pid_t pid = process_spawn(&plan, &err);
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status))
        return NOT_RUN;
    return WEXITSTATUS(status);
}

/* Each byte on the console costs an exit. */
static int silence_echo(struct error *err)
{
    struct termios mode;
    if (tcgetattr(STDIN_FILENO, &mode))
        return error_errno(err, "there is no console");
    mode.c_lflag &= ~ECHO;
    mode.c_oflag &= ~OPOST;
    return tcsetattr(STDIN_FILENO, TCSANOW, &mode) ? error_errno(err, "cannot set the console") : 0;
}

int main(void)
{
    struct error err;
    if (root_enter(&err) || network_configure(&err) || silence_echo(&err)) {
        log_line("%s", err.text);
    } else {
        char request[1024] = "";
        do
            dprintf(STDOUT_FILENO, "=%d\n", serve(request));
        while (fgets(request, sizeof(request), stdin));
    }
    tcdrain(STDERR_FILENO);
    return reboot(RB_AUTOBOOT);
}
