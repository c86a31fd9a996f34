/* What a hostile carrel-vmm sends and prints, as a session's own, as its successor or as a fork,
 * and how it ends. A request is answered at most once, and every cause is one printable line.
 *
 * Covers: host/supervisor/children/vm.c host/supervisor/children/console.c host/supervisor/notes.c
 * host/supervisor/life/session_vm.c */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/file.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/life/integrity.h"
#include "host/supervisor/life/session_guest.h"
#include "host/supervisor/life/session_vm.h"
#include "host/supervisor/notes.h"
#include "host/supervisor/tenancy.h"
#include "tests/fuzz/helper.h"

struct bench {
    struct tree tree;
    struct session session;
    struct vm *vm;
    int console; /* the VMM's end */
    bool asking;
};

static struct bench *bench;

/* The VMM's ends of a new machine's channel and console pass through here. */
WRAPS(channel_send);
void WRAP(channel_send)(struct channel *channel, const struct message *message)
{
    if (message->type == VMM_RESTORE || message->type == VMM_CLONE)
        bench->console = dup(message->fds[VMM_FD_CONSOLE]);
    if (message->type == VMM_CLONE)
        helper_channel = dup(message->fds[0]);
    else
        REAL(channel_send)(channel, message);
}

WRAPS(session_accept);
int WRAP(session_accept)(UNUSED struct session *session, uint32_t port)
{
    return port % 2 ? dup(bench->tree.kvm) : -1;
}

/* The host has memory, and its files are whole. */
WRAPS(integrity_require);
int WRAP(integrity_require)(UNUSED struct tree *tree, UNUSED const struct origin *origin,
                            UNUSED unsigned flags, UNUSED integrity_done *done,
                            UNUSED void *context, struct integrity_check **check,
                            UNUSED struct error *err)
{
    *check = NULL;
    return 0;
}

WRAPS(tenancy_admit_memory);
int WRAP(tenancy_admit_memory)(UNUSED const struct tree *tree, UNUSED uint64_t bytes,
                               UNUSED struct error *err)
{
    return 0;
}

WRAPS(tenancy_explain_end);
void WRAP(tenancy_explain_end)(UNUSED const struct tree *tree, UNUSED int status,
                               UNUSED struct error *how)
{
}

/* None of the console's text is recorded. */
WRAPS(session_record_denial);
void WRAP(session_record_denial)(UNUSED struct session *session, UNUSED const char *event,
                                 json_t *details)
{
    CHECK(json_object_size(details) == 1 && json_is_integer(json_object_get(details, "memory")));
    json_decref(details);
}

static void destroy(void)
{
    session_vm_destroy(&bench->session, bench->vm);
    bench->vm = bench->session.vm = NULL;
    bench->asking = false;
}

WRAPS(session_fail);
void WRAP(session_fail)(UNUSED struct session *session, const struct error *why)
{
    CHECK(bench->vm);
    check_error(why);
    destroy();
}

static void on_done(void *context, const struct message *reply, const struct error *failure)
{
    struct session *session = context;
    CHECK(bench->asking && !reply != !failure);
    bench->asking = false;
    if (failure)
        check_error(failure);
    if (reply) {
        session->vm = bench->vm;
        vm_set_standby(bench->vm, false);
    } else if (!session->vm) {
        destroy();
    }
}

static void start(bool as_fork, bool as_own)
{
    struct error err;
    struct session *session = &bench->session;
    struct origin origin = {.image = bench->tree.kvm, .template = -1, .diff = bench->tree.kvm};
    bench->asking = true;
    bench->vm = as_fork ? session_vm_clone(session, NULL, (struct vmm_clone){0}, on_done, &err)
                        : session_vm_launch(session, &origin, NULL, 0, false, on_done, &err);
    CHECK(bench->vm);
    session->vm = as_own ? bench->vm : NULL;
    vm_set_standby(bench->vm, !as_own);
}

static void write_some(int fd, struct input bytes)
{
    CHECK(write(fd, bytes.data, bytes.length) >= 0 || errno == EAGAIN);
}

static void step(struct input *input)
{
    uint8_t choice = take_byte(input);
    switch (choice % 16) {
    case 0:
        send_what_fits(helper_channel, take_counted(input));
        break;
    case 1:
        write_some(bench->console, take_counted(input));
        break;
    case 2:
        write_some(notes_input(bench->tree.notes), take_counted(input));
        break;
    case 3:
        if (bench->asking)
            break;
        bench->asking = true;
        vm_request(bench->vm, &(struct message){.type = VMM_PAUSE}, on_done);
        break;
    case 4:
        receive_what_waits(helper_channel, NULL);
        break;
    case 5:
        shutdown(helper_channel, choice / 16 % 3);
        break;
    case 6:
        helper_exit((int)take_number(input, 2));
        break;
    default:
        send_message(helper_channel, VMM_DONE + choice % 16 - 7, choice / 16, take_counted(input));
    }
}

static void do_nothing(UNUSED void *context)
{
}

void fuzz_one(struct input input)
{
    struct error err;
    struct bench own = {.tree.loop = loop_new(&err), .session.tree = &own.tree};
    bench = &own;
    own.tree.kvm = input_file(take_bytes(&input, 0));
    own.tree.notes = notes_new(own.tree.loop, &err);
    own.session.proceed = timer_new(own.tree.loop, do_nothing, NULL);
    uint8_t role = take_byte(&input);
    start(role & 1, role & 2);
    while (input.length > 0 && own.vm) {
        step(&input);
        loop_run_once(own.tree.loop, 0);
        CHECK(own.session.log.length <= LOG_LIMIT);
    }
    destroy();
    helper_exit(SIGKILL);
    helper_clear();
    CHECK(own.session.dying_vms == 0);
    timer_free(own.session.proceed);
    notes_free(own.tree.notes);
    buffer_free(&own.session.log);
    fd_close(&own.console);
    fd_close(&own.tree.kvm);
    loop_free(own.tree.loop);
    bench = NULL;
}
