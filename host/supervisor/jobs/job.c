#include "host/supervisor/jobs/job.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/supervisor/children/console.h"
#include "host/supervisor/children/guest.h"
#include "host/supervisor/children/vm.h"
#include "host/supervisor/jobs/job_command.h"
#include "host/supervisor/jobs/job_stream.h"
#include "host/supervisor/life/operations.h"

/* An honest guest stays within one window, or one more for each rollback that nobody has read. */
#define MAX_UNWRITTEN (8 * GUEST_WINDOW)
#define MOST_QUOTED 200

struct output {
    struct job *job;
    struct job_stream stream;
    struct buffer unwritten;
    uint64_t received, acknowledged;
};

struct job {
    struct session *session;
    uint32_t id;
    uint64_t since_ns;
    char program[64];
    struct guest_terminal terminal;
    enum job_output mode;
    size_t most_captured;
    void (*done)(void *context, const struct job_result *result);
    void *context;
    struct timer *deadline; /* or NULL */
    bool attached, exited, killed;
    struct job_result result;
    struct error failure;
    struct output outputs[2];
    struct job_stream source;
    struct buffer input; /* from offset `input_taken` on */
    uint64_t input_taken, input_sent;
    bool input_ended, end_sent;
    LIST_ENTRY(job) link;
};

static void tell(const struct job *job, uint16_t type, const void *data, size_t length)
{
    guest_link_send(job->session->guest, type, job->id, data, length);
}

static void close_streams(struct job *job)
{
    job_stream_close(&job->source);
    for (int i = 0; i < 2; i++) {
        job_stream_close(&job->outputs[i].stream);
        buffer_free(&job->outputs[i].unwritten);
    }
}

static void free_bytes(struct job *job)
{
    buffer_free(&job->result.output[0]);
    buffer_free(&job->result.output[1]);
    buffer_free(&job->input);
}

static void finish(struct job *job)
{
    LIST_REMOVE(job, link);
    if (job->session->main_job == job)
        job->session->main_job = NULL;
    timer_free(job->deadline);
    close_streams(job);
    if (job->done)
        job->done(job->context, &job->result);
    free_bytes(job);
    free(job);
}

static void note_failure(struct job *job, int status, const struct error *why)
{
    job->failure = *why;
    job->result.failure = &job->failure;
    job->result.status = status;
}

static struct guest_offsets written_offsets(const struct job *job)
{
    struct guest_offsets offsets;
    for (int i = 0; i < 2; i++) {
        const struct output *out = &job->outputs[i];
        offsets.output[i] = out->received - MIN(out->unwritten.length, out->received);
    }
    return offsets;
}

/* Acknowledges in large steps, since each message costs the guest an interrupt. */
static void acknowledge(struct job *job)
{
    struct guest_offsets written = written_offsets(job);
    bool due = false;
    for (int i = 0; i < 2; i++)
        due |= written.output[i] - job->outputs[i].acknowledged >= GUEST_WINDOW / 4;
    if (!due || !job->attached)
        return;
    tell(job, GUEST_OUTPUT_TAKEN, &written, sizeof(written));
    for (int i = 0; i < 2; i++)
        job->outputs[i].acknowledged = written.output[i];
}

/* As with a pipe, a reader that has gone is SIGPIPE; any other loss of output is a failure. */
static void give_up_writing(struct output *out)
{
    struct error err;
    if (errno != EPIPE && errno != ECONNRESET) {
        error_errno(&err, "cannot write the command's output");
        note_failure(out->job, STATUS_FAILED, &err);
    }
    job_signal(out->job, SIGPIPE);
    job_stream_close(&out->stream);
}

/* A command that ends while its session is being suspended stays in the guest, so that the next run
 * gets its status and does not start it again. That run takes it once it is ready. */
static bool is_held(const struct job *job)
{
    const struct session *session = job->session;
    return job == session->main_job && !job->result.failure &&
           (session->life.goal == GOAL_SUSPEND || life_is_starting(session));
}

/* May free the job. */
static void write_output(struct job *job)
{
    for (struct output *out = job->outputs; out < job->outputs + 2; out++) {
        if (out->unwritten.length > 0 && out->stream.fd >= 0 &&
            job_stream_write(&out->stream, &out->unwritten) < 0 && errno != EAGAIN)
            give_up_writing(out);
        if (out->stream.fd < 0)
            buffer_free(&out->unwritten);
        job_stream_watch(&out->stream, out->unwritten.length > 0 ? EPOLLOUT : 0);
    }
    if (!job->exited || job->outputs[0].unwritten.length || job->outputs[1].unwritten.length ||
        is_held(job)) {
        acknowledge(job);
        return;
    }
    tell(job, GUEST_FORGET, NULL, 0);
    finish(job);
}

void jobs_release_main(struct session *session)
{
    if (session->main_job)
        write_output(session->main_job);
}

static void on_writable(void *context, UNUSED uint32_t events)
{
    struct job *job = ((struct output *)context)->job;
    idle_note_activity(job->session);
    write_output(job);
}

/* The caller is answered now, even if the guest has hung and never confirms the kill. */
static void on_deadline(void *context)
{
    struct job *job = context;
    void (*done)(void *context, const struct job_result *result) = job->done;
    void *its_context = job->context;
    struct error why;
    error_set(&why, "it took too long");
    job_abandon(job);
    done(its_context, &(struct job_result){.status = STATUS_TIMED_OUT, .failure = &why});
}

static void send_input(struct job *job)
{
    size_t sendable = MIN(job->input.length, GUEST_WINDOW);
    size_t at;
    while (job->attached && (at = job->input_sent - job->input_taken) < sendable) {
        size_t length = MIN(sendable - at, GUEST_CHUNK);
        tell(job, GUEST_INPUT, job->input.data + at, length);
        job->input_sent += length;
    }
    if (job->attached && job->input_ended && !job->end_sent &&
        job->input_sent - job->input_taken == job->input.length) {
        tell(job, GUEST_INPUT, NULL, 0);
        job->end_sent = true;
    }
    job_stream_watch(&job->source, job->input.length < GUEST_WINDOW ? EPOLLIN : 0);
}

static void on_readable(void *context, UNUSED uint32_t events)
{
    struct job *job = context;
    ssize_t got = job_stream_read(&job->source, &job->input, GUEST_CHUNK);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        /* A terminal that hangs up has not typed an end of file, and the job may be kept. */
        job->input_ended = !job->source.is_terminal || !job_has_terminal(job);
        job_stream_close(&job->source);
    }
    idle_interrupt(job->session);
    send_input(job);
}

static struct job *job_new(struct session *session, uint32_t id, const struct job_plan *plan)
{
    struct job *job = NEW(struct job);
    *job =
        (struct job){.session = session,
                     .id = id,
                     .since_ns = clock_monotonic_ns(),
                     .terminal = plan->terminal,
                     .mode = plan->output,
                     .most_captured = plan->most_captured ? plan->most_captured : JOB_MAX_CAPTURE,
                     .done = plan->done,
                     .context = plan->context,
                     .outputs = {{.job = job, .stream.fd = -1}, {.job = job, .stream.fd = -1}},
                     .source.fd = -1};
    LIST_INSERT_HEAD(&session->jobs, job, link);
    if (plan->deadline_ms) {
        job->deadline = timer_new(session->tree->loop, on_deadline, job);
        timer_start(job->deadline, clock_scaled(plan->deadline_ms));
    }
    if (plan->output == JOB_CONNECTED) {
        struct loop *loop = session->tree->loop;
        job_stream_open(&job->source, loop, plan->fds[0], on_readable, job);
        for (int i = 0; i < 2; i++)
            job_stream_open(&job->outputs[i].stream, loop, plan->fds[i + 1], on_writable,
                            &job->outputs[i]);
    }
    return job;
}

struct job *job_start(struct session *session, const struct job_plan *plan, struct error *err)
{
    AUTO_BUFFER struct buffer command = {0};
    int type = job_command_encode(session, plan, &command, err);
    if (type < 0) {
        for (int i = 0; plan->output == JOB_CONNECTED && i < 3; i++)
            close(plan->fds[i]);
        return NULL;
    }
    struct job *job = job_new(session, session->tree->next_job++, plan);
    snprintf(job->program, sizeof(job->program), "%s",
             json_string_value(json_array_get(plan->arguments, 0)));
    job->attached = true;
    job->input_ended = plan->output != JOB_CONNECTED;
    buffer_append(&job->input, plan->input, plan->input_length);
    vm_prefault(session->vm, WORKING_JOB);
    tell(job, (uint16_t)type, command.data, command.length);
    send_input(job);
    return job;
}

struct job *job_adopt(struct session *session, uint32_t id, const json_t *saved,
                      const struct job_plan *plan)
{
    struct job *job = job_new(session, id, plan);
    job->terminal = (struct guest_terminal){(uint16_t)json_integer_at(saved, "rows", 0),
                                            (uint16_t)json_integer_at(saved, "columns", 0)};
    job->outputs[0].received = (uint64_t)json_integer_at(saved, "stdout", 0);
    job->outputs[1].received = (uint64_t)json_integer_at(saved, "stderr", 0);
    return job;
}

json_t *job_save(const struct job *job)
{
    struct guest_offsets written = written_offsets(job);
    return json_pack("{sI sI sI si si}", "id", (json_int_t)job->id, "stdout",
                     (json_int_t)written.output[0], "stderr", (json_int_t)written.output[1], "rows",
                     job->terminal.rows, "columns", job->terminal.columns);
}

void jobs_inherit(struct session *fork, const struct session *parent)
{
    const struct job *job;
    LIST_FOREACH(job, &parent->jobs, link) {
        bool is_main = job == parent->main_job;
        struct job_plan plan = {.terminal = job->terminal,
                                .output = JOB_LOGGED,
                                .done = is_main ? job->done : NULL,
                                .context = fork};
        struct job *copy = job_new(fork, job->id, &plan);
        for (int i = 0; i < 2; i++)
            copy->outputs[i].received = job->outputs[i].received;
        if (is_main)
            fork->main_job = copy;
    }
}

void job_signal(struct job *job, int number)
{
    /* The guest may be falling asleep, so a kill is repeated whenever it wakes. */
    job->killed |= number == SIGKILL;
    tell(job, GUEST_SIGNAL, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
}

bool job_has_terminal(const struct job *job)
{
    return job->terminal.rows > 0;
}

/* It is repeated whenever the guest wakes, as a kill is. */
void job_resize(struct job *job, struct guest_terminal size)
{
    if (!job_has_terminal(job))
        return;
    job->terminal = size;
    tell(job, GUEST_RESIZE, &size, sizeof(size));
}

const struct job_result *job_progress(const struct job *job)
{
    return &job->result;
}

static size_t count_jobs(const struct session *session)
{
    size_t count = 0;
    for (const struct job *job = LIST_FIRST(&session->jobs); job; job = LIST_NEXT(job, link))
        count++;
    return count;
}

int job_check(const struct job_result *result, struct error *err)
{
    const struct buffer *stderr_text = &result->output[1];
    if (result->failure)
        return error_set(err, "%s", result->failure->text);
    if (result->status != 0 && stderr_text->length > 0)
        return error_set(err, "%.*s", (int)MIN(stderr_text->length - 1, MOST_QUOTED),
                         stderr_text->data);
    return result->status ? error_set(err, "carrel-init ended with status %d", result->status) : 0;
}

/* An abandoned job stays until the guest says that it has ended, which a hostile guest never does.
 * So its buffers are freed now, and no more such jobs are kept than a guest can run. */
void job_abandon(struct job *job)
{
    timer_free(job->deadline);
    job->deadline = NULL;
    job->done = NULL;
    job->most_captured = 0;
    job->exited |= count_jobs(job->session) > GUEST_MAX_JOBS;
    free_bytes(job);
    close_streams(job);
    job_signal(job, SIGKILL);
    write_output(job);
}

static struct job *find(const struct session *session, uint32_t id)
{
    struct job *job = LIST_FIRST(&session->jobs);
    while (job && job->id != id)
        job = LIST_NEXT(job, link);
    return job;
}

void jobs_reattach(struct session *session, const uint32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!find(session, ids[i]))
            job_adopt(session, ids[i], NULL, &(struct job_plan){.output = JOB_LOGGED});
    }
    for (struct job *job = LIST_FIRST(&session->jobs), *next; job; job = next) {
        next = LIST_NEXT(job, link);
        size_t at = 0;
        while (at < count && ids[at] != job->id)
            at++;
        job->attached = false;
        if (at < count) {
            struct guest_offsets from = {{job->outputs[0].received, job->outputs[1].received}};
            tell(job, GUEST_ATTACH, &from, sizeof(from));
        } else if (!job->exited) {
            struct error err;
            error_set(&err, "the command is not in the snapshot that the session woke from");
            note_failure(job, STATUS_FAILED, &err);
            job->result.vanished = true;
            finish(job);
        }
    }
}

static void take_attachment(struct job *job, const struct guest_attached *reply)
{
    for (int i = 0; i < 2; i++) {
        job->outputs[i].received = MIN(reply->from.output[i], INT64_MAX / 2);
        /* The last acknowledgement may not have arrived, so one is due now. */
        job->outputs[i].acknowledged = written_offsets(job).output[i] - GUEST_WINDOW;
    }
    /* If the guest's offset is outside the input that we hold, ours is a new stream that starts at
     * that offset. */
    if (reply->input_received - job->input_taken > job->input.length)
        job->input_taken = reply->input_received;
    job->input_sent = reply->input_received;
    job->attached = true;
    job->end_sent = false;
    job_resize(job, job->terminal);
    if (job->killed)
        job_signal(job, SIGKILL);
}

static void take_input_offset(struct job *job, uint64_t taken)
{
    if (taken - job->input_taken <= job->input_sent - job->input_taken) {
        buffer_consume(&job->input, taken - job->input_taken);
        job->input_taken = taken;
    }
    send_input(job);
}

static bool take_output(struct job *job, int index, const struct message *message)
{
    struct output *out = &job->outputs[index];
    out->received += message->length;
    if (job->mode == JOB_LOGGED) {
        log_append(&job->session->log, message->data, message->length);
        return true;
    }
    idle_note_activity(job->session);
    if (job->mode == JOB_CAPTURED) {
        size_t room = job->most_captured - job->result.output[index].length;
        job->result.truncated |= message->length > room;
        buffer_append(&job->result.output[index], message->data, MIN(message->length, room));
        return true;
    }
    job_stream_queue(&out->stream, &out->unwritten, message->data, message->length,
                     job->terminal.rows > 0);
    return out->unwritten.length <= MAX_UNWRITTEN;
}

/* The main command's caller has been told of a lack of memory already, in the session's notes. */
static void take_exit(struct job *job, int status)
{
    struct error err;
    bool out_of_memory = vm_last_memory_kill_ns(job->session->vm) > job->since_ns;
    job->exited = true;
    if (job->result.failure)
        return;
    job->result.status = status;
    error_set(&err, CONSOLE_OUT_OF_MEMORY);
    if (out_of_memory && status != 0 && !job->killed && job != job->session->main_job)
        note_failure(job, status, &err);
}

/* Returns whether the message made sense. */
static bool take_message(struct job *job, const struct message *message)
{
    struct guest_attached attached;
    uint64_t offset;
    uint32_t code;
    struct error err;
    if (!job->attached) {
        if (message->type != GUEST_ATTACHED || !message_copy(message, &attached, sizeof(attached)))
            return false;
        take_attachment(job, &attached);
        take_input_offset(job, attached.input_taken);
    } else if (message->type == GUEST_STDOUT || message->type == GUEST_STDERR) {
        return take_output(job, message->type - GUEST_STDOUT, message);
    } else if (message->type == GUEST_INPUT_TAKEN &&
               message_copy(message, &offset, sizeof(offset))) {
        take_input_offset(job, offset);
    } else if (message->type == GUEST_EXITED && message_copy(message, &code, sizeof(code))) {
        take_exit(job, (int)(code & 0xff));
    } else if (message->type == GUEST_NOT_RUN && message_copy(message, &code, sizeof(code))) {
        job->exited = true;
        note_failure(job, job_command_refusal(code, job->program, &err), &err);
    } else {
        return false;
    }
    return true;
}

int jobs_handle(struct session *session, const struct message *message, struct error *err)
{
    struct job *job = find(session, message->id);
    if (!job)
        return 0;
    if (!take_message(job, message))
        return error_set(err, "the guest broke the rules for a command's streams");
    write_output(job);
    return 0;
}

void jobs_end(struct session *session, const struct job *spared, const struct error *why)
{
    for (;;) {
        struct job *job = LIST_FIRST(&session->jobs);
        if (job && job == spared)
            job = LIST_NEXT(job, link);
        if (!job)
            return;
        note_failure(job, STATUS_FAILED, why);
        finish(job);
    }
}
