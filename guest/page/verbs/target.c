#include "guest/page/verbs/target.h"

#include "guest/page/model/notes.h"
#include "guest/page/model/privacy.h"
#include "guest/page/model/settle.h"
#include "guest/page/verbs/regions.h"

enum page_status find_target(const struct page_request *request, struct target *target)
{
    struct browser *browser = request->browser;
    AUTO_JSON json_t *found = NULL;
    target->handle = json_integer_at(request->params, "handle", 0);
    if (note_text(browser, target->handle))
        return PAGE_WRONG_ELEMENT;
    enum page_status status = target->handle
                                  ? await_document(browser)
                                  : regions_search(browser, request->params, false, &found);
    if (found)
        target->handle =
            json_integer_at(json_array_get(json_object_get(found, "items"), 0), "handle", 0);
    if (status || (status = world_find_handle(browser, target->handle, &target->place)))
        return status;
    AUTO_JSON json_t *identity = NULL;
    status = world_call(browser, target->place, "identify",
                        json_pack("{sI}", "handle", target->handle), &identity);
    json_t *described = json_object_get(identity, "target");
    if (privacy_is_in(browser, json_text_at(described, "text", "")))
        json_object_del(described, "text");
    json_object_set(request->result, "target", described);
    /* The script of an older carrel-page has no such call. */
    return status == PAGE_FAILED ? PAGE_OK : status;
}

json_t *args_for(const struct page_request *request, const struct target *target)
{
    json_t *args = json_copy(request->params);
    json_object_set_new(args, "handle", json_integer(target->handle));
    return args;
}
