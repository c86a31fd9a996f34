/* The lab's PID 1. It runs one command and joins it to the host through three virtio serial ports.
 *
 * A serial port has no end of file, so what crosses one is frames: a 32-bit kind, a 32-bit length,
 * and that many bytes. The output port carries stdout, stderr and last of all the exit status. The
 * input port carries stdin, which an empty frame ends. Signals have a port of their own, one byte
 * each, so that they never wait behind input that the command does not read.
 * connection.py is the other end. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FRAME_STDIN,
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_STATUS,
    FRAME_STARTED
};
enum {
    WATCH_STDOUT,
    WATCH_STDERR,
    WATCH_SIGNALS,
    WATCH_CHILDREN,
    WATCH_COUNT
};

struct frame {
    uint32_t kind;
    uint32_t length;
    uint8_t bytes[32768];
};

#define HEADER_SIZE offsetof(struct frame, bytes)

/* Any failure here ends PID 1, which stops the lab, and the host shows the console. */
static int must(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static int open_port(const char *path)
{
    /* The driver adds ports in the background. */
    for (int tries = 0; tries < 3000 && access(path, F_OK) != 0; tries++)
        usleep(10000);
    return must(open(path, O_RDWR | O_CLOEXEC), path);
}

static void read_all(int port, void *into, size_t length)
{
    for (size_t done = 0; done < length;) {
        int got = must((int)read(port, (char *)into + done, length - done), "read");
        if (got == 0) /* The driver has not yet heard that the host is connected. */
            usleep(10000);
        done += (size_t)got;
    }
}

static void write_all(int fd, const void *from, size_t length)
{
    for (size_t done = 0; done < length;)
        done += (size_t)must((int)write(fd, (const char *)from + done, length - done), "write");
}

static void send_number(int port, uint32_t kind, uint8_t number)
{
    struct frame frame = {.kind = kind, .length = 1, .bytes = {number}};
    write_all(port, &frame, HEADER_SIZE + frame.length);
}

/* Sends what the pipe holds now, and no more: a process left in the background may never close it.
 * Returns whether it held anything. */
static bool send_pending(int port, uint32_t kind, int pipe)
{
    struct frame frame;
    int pending = 0;

    must(ioctl(pipe, FIONREAD, &pending), "FIONREAD");
    for (int left = pending; left > 0; left -= (int)frame.length) {
        frame.kind = kind;
        frame.length = must((int)read(pipe, frame.bytes, sizeof(frame.bytes)), "read");
        write_all(port, &frame, HEADER_SIZE + frame.length);
    }
    return pending > 0;
}

/* Returns a pipe that a new process fills from the input port. */
static int start_feeding(void)
{
    struct frame frame;
    int ends[2];

    must(pipe2(ends, O_CLOEXEC), "pipe");
    if (must(fork(), "fork") > 0) {
        close(ends[1]);
        return ends[0];
    }
    close(ends[0]);
    int port = open_port("/dev/vport0p1");
    do {
        read_all(port, &frame, HEADER_SIZE);
        if (frame.length > sizeof(frame.bytes))
            errx(1, "an input frame is too long");
        read_all(port, frame.bytes, frame.length);
        write_all(ends[1], frame.bytes, frame.length);
    } while (frame.length > 0);
    _exit(0);
}

static pid_t start_command(char **argv, struct pollfd *watched)
{
    const struct rlimit descriptors = {.rlim_cur = 1024, .rlim_max = 524288};
    int in = start_feeding();
    int out[2], errors[2];
    sigset_t none;

    must(pipe2(out, O_CLOEXEC), "pipe");
    must(pipe2(errors, O_CLOEXEC), "pipe");
    pid_t command = must(fork(), "fork");
    if (command == 0) {
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        setrlimit(RLIMIT_NOFILE, &descriptors);
        setsid();
        dup2(in, STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        dup2(errors[1], STDERR_FILENO);
        must(execv(argv[0], argv), argv[0]);
    }
    close(in);
    close(out[1]);
    close(errors[1]);
    watched[WATCH_STDOUT].fd = out[0];
    watched[WATCH_STDERR].fd = errors[0];
    return command;
}

static int watch_children(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return must(signalfd(-1, &set, SFD_CLOEXEC), "signalfd");
}

/* Reaps orphans too. Returns the command's status as a shell gives it, or -1 while it runs. */
static int reap(int children, pid_t command)
{
    struct signalfd_siginfo info;
    int status;
    pid_t pid;

    read_all(children, &info, sizeof(info));
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == command)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return -1;
}

/* To the whole process group, as a terminal would. */
static void pass_signal(int port, pid_t command)
{
    uint8_t number;

    if (read(port, &number, 1) == 1 && kill(-command, number) != 0)
        kill(command, number);
}

static int relay(int output, struct pollfd *watched, pid_t command)
{
    int status = -1;

    while (status < 0) {
        must(poll(watched, WATCH_COUNT, -1), "poll");
        if (watched[WATCH_SIGNALS].revents)
            pass_signal(watched[WATCH_SIGNALS].fd, command);
        if (watched[WATCH_CHILDREN].revents)
            status = reap(watched[WATCH_CHILDREN].fd, command);
        for (int i = WATCH_STDOUT; i <= WATCH_STDERR; i++) {
            if (watched[i].fd >= 0 && !send_pending(output, FRAME_STDOUT + i, watched[i].fd) &&
                watched[i].revents & POLLHUP)
                watched[i].fd = -1;
        }
    }
    return status;
}

int main(int argc, char **argv)
{
    struct pollfd watched[WATCH_COUNT];

    if (argc < 2 || getpid() != 1)
        errx(2, "this runs only as the lab's first process");
    for (int i = 0; i < WATCH_COUNT; i++)
        watched[i].events = POLLIN;
    int output = open_port("/dev/vport0p2");
    watched[WATCH_SIGNALS].fd = open_port("/dev/vport0p3");
    watched[WATCH_CHILDREN].fd = watch_children();

    pid_t command = start_command(argv + 1, watched);
    send_number(output, FRAME_STARTED, 0);
    int status = relay(output, watched, command);

    /* The host pulls the plug once it has the status. */
    kill(-1, SIGKILL);
    sync();
    send_number(output, FRAME_STATUS, (uint8_t)status);
    for (;;)
        pause();
}
