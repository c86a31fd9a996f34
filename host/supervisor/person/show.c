/* All the regions of one call are shown, or none is. */
#include "base/alloc.h"
#include "base/clock.h"
#include "host/supervisor/page/page.h"
#include "host/supervisor/page/regions.h"
#include "host/supervisor/person/state.h"

#define MAX_SHOWN_REGIONS 32 /* the latest */

struct showing {
    struct request *request;
    json_t *regions;
    size_t awaited;
    enum page_status status; /* the first failure */
};

int show_check(const json_t *params, struct error *err)
{
    const json_t *handles = json_object_get(params, "handles");
    if (json_array_size(handles) < 1 || json_array_size(handles) > SHOW_MAX_HANDLES)
        return error_set(err, "handles: give 1 to %d", SHOW_MAX_HANDLES);
    for (size_t i = 0; i < json_array_size(handles); i++) {
        json_int_t handle = json_integer_value(json_array_get(handles, i));
        if (handle < 1 || handle > PAGE_MAX_HANDLE)
            return error_set(err, "handles[%zu]: must be an element's handle, such as 7", i);
    }
    return 0;
}

static enum page_status publish(const struct showing *showing)
{
    struct session *session = showing->request->session;
    struct person_session *person = session->person;
    struct error err;
    json_t *handles = json_object_get(showing->request->params, "handles");
    if (session_record(session, "show", json_pack("{sO}", "handles", handles), &err)) {
        session_log(session, "%s", err.text);
        return PAGE_UNAVAILABLE;
    }
    if (!person->shown)
        person->shown = json_array();
    json_array_extend(person->shown, showing->regions);
    while (json_array_size(person->shown) > MAX_SHOWN_REGIONS)
        json_array_remove(person->shown, 0);
    person->shown_version++;
    return PAGE_OK;
}

/* The guest answers in the order of the handles. */
static void on_region(void *context, enum page_status status, struct region *region,
                      UNUSED size_t count)
{
    struct showing *showing = context;
    const json_t *handles = json_object_get(showing->request->params, "handles");
    if (!showing->status)
        showing->status = !status && region->too_long ? PAGE_TOO_LONG : status;
    if (!showing->status)
        json_array_append_new(showing->regions,
                              json_pack("{sO sI so}", "handle",
                                        json_array_get(handles, json_array_size(showing->regions)),
                                        "time_ms", (json_int_t)(clock_real_ns() / NS_PER_MS),
                                        "untrusted_text",
                                        json_from_bytes(region->text.data, region->text.length)));
    if (--showing->awaited > 0)
        return;
    page_answer(showing->request, showing->status ? showing->status : publish(showing));
    json_decref(showing->regions);
    free(showing);
}

void show_run(struct request *request)
{
    const json_t *handles = json_object_get(request->params, "handles");
    if (!page_admit(request))
        return;
    struct showing *showing = NEW(struct showing);
    *showing = (struct showing){request, json_array(), json_array_size(handles), PAGE_OK};
    for (size_t i = 0; i < json_array_size(handles); i++) {
        struct region_query query = {.handle = json_integer_value(json_array_get(handles, i))};
        page_fetch_regions(request->session, &query, on_region, showing);
    }
}

void show_run_list(struct request *request)
{
    json_t *shown = request->session->person->shown;
    request_reply(request, json_pack("{so}", "shown", shown ? json_copy(shown) : json_array()));
}
