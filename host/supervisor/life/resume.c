#include "host/supervisor/life/resume.h"

#include <string.h>
#include <time.h>

#include "host/spec/edit.h"
#include "host/state/disks/volume.h"
#include "host/state/record.h"

struct time_text {
    char text[32];
};

static struct time_text show_time(const json_t *record, const char *key)
{
    struct time_text out = {"an unknown time"};
    struct tm parts;
    time_t time = json_integer_at(record, key, 0);
    if (time > 0 && gmtime_r(&time, &parts))
        strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S UTC", &parts);
    return out;
}

json_t *resume_first_from(const json_t *record)
{
    json_t *from = json_object_get(record, "from");
    from = from ? from : spec_first_snapshot(record_spec(record));
    return json_is_string(from) ? from : NULL;
}

bool resume_uses_memory(const struct session *session, const json_t *record)
{
    return volumes_match_memory(&session->tree->store, record);
}

/* A run that only repeats the name means the same session, so it must describe the same one. */
static int check_same_source(const struct session *session, const json_t *record, struct error *err)
{
    const struct spec *spec = &session->tree->spec;
    const json_t *origin = json_object_get(record, "origin");
    const char *image = json_text_at(origin, "image", "");
    const char *from = json_string_value(resume_first_from(record));
    bool differs = spec->from ? !from || strcmp(spec->from, from) != 0
                              : spec->image && strcmp(spec->image, image) != 0;
    if (!differs)
        return 0;
    return error_set(err,
                     "the name '%s' is in use by a suspended session that started from %s '%s', "
                     "not '%s'; `--resume %s` wakes it, and `carrel stop --destroy %s` removes it",
                     session->id, from ? "the snapshot" : "the image", from ? from : image,
                     spec->from ? spec->from : spec->image, session->id, session->id);
}

static int check_recovery(const struct session *session, const json_t *record, struct error *err)
{
    const struct tree_plan *plan = session->tree->plan;
    const char *id = session->id;
    bool uses_memory = resume_uses_memory(session, record);
    if (plan->recover || plan->take_over ||
        (plan->resume && uses_memory && !record_has_jobs(record)))
        return 0;
    if (uses_memory)
        return error_set(err,
                         "session '%s' crashed, and its copy of %s would repeat the work done "
                         "since then; --recover resumes that copy, and `carrel stop --destroy %s` "
                         "removes it",
                         id, show_time(record, "suspended").text, id);
    return error_set(err,
                     "session '%s' crashed, and its memory is lost%s; --recover starts it anew, "
                     "and `carrel stop --destroy %s` removes it",
                     id, record_volumes(record).count ? ", but not its volumes" : "", id);
}

int resume_find_record(const struct session *session, json_t **record, struct error *err)
{
    const struct tree *tree = session->tree;
    const char *id = session->id;
    if (!tree->plan->resume && !record_exists(session->directory))
        return 0;
    if (!tree->plan->resume && !tree->spec.suspend_on_exit)
        return error_set(err,
                         "the name '%s' is in use by a suspended session; resume it, or remove it "
                         "with `carrel stop --destroy %s`",
                         id, id);
    if (!(*record = record_load(&tree->store, id, err)))
        return -1;
    if (record_is_stub(*record))
        return error_set(err, "session '%s' is in a store, and this spec names none", id);
    if (!tree->plan->resume && check_same_source(session, *record, err))
        return -1;
    return record_has_crashed(*record) ? check_recovery(session, *record, err) : 0;
}

void resume_report_crash(struct session *session, const json_t *record)
{
    if (record_has_crashed(record) && session->tree->resumed)
        tree_log(session->tree,
                 "session '%s' crashed, and goes back to its copy of %s; what it did since is lost",
                 session->id, show_time(record, "suspended").text);
    else if (record_has_crashed(record))
        tree_log(session->tree, "session '%s' crashed, and starts anew%s", session->id,
                 session->tree->spec.volumes.count ? " with its volumes as it left them" : "");
}
