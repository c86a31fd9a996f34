/* What carrel-init sends, as frames or as any bytes, while commands start, are read from and are
 * abandoned, and the guest reconnects. Each command must end exactly once.
 *
 * Covers: host/supervisor/children/guest.c host/supervisor/life/session_guest.c
 * host/supervisor/jobs/job.c base/channel.c */
#include <sys/socket.h>

#include "base/socket.h"
#include "guest/init/messages.h"
#include "host/supervisor/children/console.h"
#include "host/supervisor/jobs/job.h"
#include "host/supervisor/life/disks.h"
#include "host/supervisor/life/operations.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/module.h"
#include "tests/fuzz/fuzz.h"

struct command {
    struct job *job;
    int streams[3]; /* the caller's ends */
};

struct bench {
    struct tree tree;
    struct session session;
    int guest;
    struct command commands[3];
};

WRAPS(session_fail);
void WRAP(session_fail)(struct session *session, const struct error *why)
{
    check_error(why);
    session->state = SESSION_ENDING;
    session_close_guest(session);
    jobs_end(session, NULL, why);
}

WRAPS(modules_run);
void WRAP(modules_run)(struct session *session, UNUSED enum module_hook hook,
                       UNUSED step_done *then)
{
    session->state = SESSION_RUNNING;
}

WRAPS(idle_note_activity);
void WRAP(idle_note_activity)(UNUSED struct session *session)
{
}

WRAPS(idle_interrupt);
void WRAP(idle_interrupt)(UNUSED struct session *session)
{
}

static void on_done(void *context, const struct job_result *result)
{
    struct command *command = context;
    CHECK(command->job && result->status >= 0 && result->status <= UINT8_MAX);
    CHECK(MAX(result->output[0].length, result->output[1].length) <= JOB_MAX_CAPTURE);
    if (result->failure)
        check_error(result->failure);
    command->job = NULL;
}

static void close_streams(struct command *command)
{
    for (size_t i = 0; i < COUNT_OF(command->streams); i++)
        fd_close(&command->streams[i]);
}

static void start_command(struct bench *bench, struct command *command, enum job_output output)
{
    struct error err;
    int fds[3];
    AUTO_JSON json_t *arguments = json_pack("[s]", "program");
    close_streams(command);
    for (size_t i = 0; output == JOB_CONNECTED && i < COUNT_OF(fds); i++) {
        CHECK(socket_pair(SOCK_STREAM, &command->streams[i], &fds[i], &err) == 0);
        CHECK(setsockopt(fds[i], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    }
    struct job_plan plan = {
        .arguments = arguments, .output = output, .fds = fds, .done = on_done, .context = command};
    command->job = job_start(&bench->session, &plan, &err);
    CHECK(command->job);
}

static void reconnect(struct bench *bench, bool booting)
{
    fd_close(&bench->guest);
    session_close_guest(&bench->session);
    bench->session.state = SESSION_STARTING;
    bench->session.disks->mounted = !booting;
    session_expect_guest(&bench->session);
    bench->guest = session_accept(&bench->session, GUEST_PORT_INIT);
}

static void step(struct bench *bench, struct input *input)
{
    static const uint8_t filler[UINT16_MAX];
    uint8_t choice = take_byte(input);
    struct command *command = &bench->commands[choice / 16 % COUNT_OF(bench->commands)];
    uint16_t type;
    switch (choice % 16) {
    case 0:
        send_what_fits(bench->guest, take_counted(input));
        break;
    case 1:
        type = GUEST_STDOUT + choice / 128;
        send_message(bench->guest, type, choice / 16 % 4,
                     (struct input){filler, take_number(input, 2)});
        break;
    case 2:
        if (!command->job && bench->session.state == SESSION_RUNNING)
            start_command(bench, command, take_byte(input) % (JOB_CONNECTED + 1));
        break;
    case 3:
        send_what_fits(command->streams[0], (struct input){filler, take_number(input, 2)});
        break;
    case 4:
        receive_what_waits(command->streams[1], NULL);
        receive_what_waits(command->streams[2], NULL);
        receive_what_waits(bench->guest, NULL);
        break;
    case 5:
        close_streams(command);
        break;
    case 6:
        if (command->job)
            job_abandon(command->job);
        command->job = NULL;
        break;
    case 7:
        reconnect(bench, choice & 16);
        break;
    case 8:
        shutdown(bench->guest, choice / 16 % 3);
        break;
    default:
        type = take_byte(input);
        send_message(bench->guest, type, choice / 16, take_counted(input));
    }
}

void fuzz_one(struct input input)
{
    struct error err;
    struct disks disks = {.set = {.count = 1, .items[0].entry.path = "/data"}};
    AUTO_JSON json_t *environment = json_object();
    struct bench bench = {.tree = {.loop = loop_new(&err), .environment = environment},
                          .session = {.tree = &bench.tree, .disks = &disks},
                          .guest = -1};
    for (size_t i = 0; i < COUNT_OF(bench.commands); i++)
        bench.commands[i] = (struct command){.streams = {-1, -1, -1}};
    reconnect(&bench, false);
    while (input.length > 0 && bench.session.state != SESSION_ENDING) {
        step(&bench, &input);
        loop_run_once(bench.tree.loop, 0);
        CHECK(bench.session.log.length <= LOG_LIMIT);
    }
    error_set(&err, "the input has ended");
    WRAP(session_fail)(&bench.session, &err);
    for (size_t i = 0; i < COUNT_OF(bench.commands); i++) {
        CHECK(!bench.commands[i].job);
        close_streams(&bench.commands[i]);
    }
    fd_close(&bench.guest);
    buffer_free(&bench.session.log);
    loop_free(bench.tree.loop);
}
