/* The method `about`: what a planner may do in this session. None of it comes from the guest. */
#include "host/supervisor/rpc/methods.h"
#include "host/supervisor/rpc/request.h"

static json_t *credential_names(const struct egress *egress)
{
    json_t *names = json_array();
    for (size_t i = 0; i < egress->credential_count; i++)
        json_array_append_new(names, json_string(egress->credentials[i].name));
    return names;
}

static json_t *upload_names(const struct page_spec *pages)
{
    json_t *names = json_array();
    const char *name;
    const json_t *path;
    json_object_foreach(pages->uploads, name, path)
        json_array_append_new(names, json_string(name));
    return names;
}

static void run_about(struct request *request)
{
    const struct session *session = request->session;
    const struct spec *spec = &session->tree->spec;
    json_t *about = json_pack(
        "{ss ss sb sI ss sb so so sb}", "id", session->id, "disclosure",
        disclosure_names[spec->disclosure], "read_only", session->read_only, "agent_forks",
        (json_int_t)spec->agent_forks, "answerer", qmodel_kind_names[spec->qmodel.kind],
        "copy_masked", spec->pages.copy_masked, "credentials", credential_names(&spec->egress),
        "uploads", upload_names(&spec->pages), "writable_forks", spec->writable_forks);
    EACH_MODULE(about, about);
    request_reply(request, about);
}

static const struct method methods[] = {
    {"about", METHOD_CONTROL | METHOD_AGENT, no_params, run_about},
    {0},
};

const struct module about_module = {.methods = methods};
