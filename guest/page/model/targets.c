#include "guest/page/model/targets.h"

#include <string.h>

#include "base/clock.h"
#include "guest/page/model/causes.h"
#include "guest/page/model/emulation.h"
#include "guest/page/model/randomness.h"
#include "guest/page/model/reposts.h"
#include "guest/page/model/survey_tab.h"
#include "guest/page/model/tabs.h"
#include "guest/page/model/traffic.h"
#include "guest/page/model/world.h"
#include "guest/page/transport/cdp.h"
#include "guest/page/transport/devtools.h"

static const char *const workers[] = {"worker", "shared_worker", "service_worker", NULL};

json_t *targets_watched(void)
{
    return json_pack("{sbsbsbs[{ss}{ss}{ss}]}", "autoAttach", true, "waitForDebuggerOnStart", true,
                     "flatten", true, "filter", "type", "page", "type", "shared_worker", "type",
                     "service_worker");
}

/* What every target gets. Its scripts run in the page's own world, before any of the page's. */
static void prepare(struct browser *browser, const char *session, bool is_worker)
{
    struct cdp_pipe *pipe = &browser->pipe;
    const char *const scripts[] = {randomness_script, causes_script};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        if (is_worker)
            cdp_send(pipe, session, "Runtime.evaluate",
                     json_pack("{sssb}", "expression", scripts[i], "silent", true));
        else
            cdp_send(pipe, session, "Page.addScriptToEvaluateOnNewDocument",
                     json_pack("{sssb}", "source", scripts[i], "runImmediately", true));
    }
    cdp_send(pipe, session, "Runtime.enable", NULL);
    cdp_send(pipe, session, "Network.enable",
             json_pack("{sisisi}", "maxTotalBufferSize", 0, "maxResourceBufferSize", 0,
                       "maxPostDataSize", CAUSES_BODY_BYTES));
    cdp_send(pipe, session, "Target.setAutoAttach",
             json_pack("{sbsbsbs[{ss}{ss}]}", "autoAttach", true, "waitForDebuggerOnStart", true,
                       "flatten", true, "filter", "type", "worker", "type", "iframe"));
    emulation_apply(browser, session);
}

static void start_documents(struct browser *browser, struct tab *tab, const char *session)
{
    struct cdp_pipe *pipe = &browser->pipe;
    survey_guard(browser, tab, session);
    reposts_guard(browser, tab, session);
    cdp_send(pipe, session, "Page.enable", NULL);
    cdp_send(pipe, session, "Page.setInterceptFileChooserDialog",
             json_pack("{sb}", "enabled", true));
    cdp_send(pipe, session, "Emulation.setFocusEmulationEnabled",
             json_pack("{sb}", "enabled", true));
    prepare(browser, session, false);
    world_install(browser, session);
    cdp_send(pipe, session, "Runtime.runIfWaitingForDebugger", NULL);
}

static void start_worker(struct browser *browser, const char *session)
{
    prepare(browser, session, true);
    causes_trace(browser, session);
    cdp_send(&browser->pipe, session, "Runtime.runIfWaitingForDebugger", NULL);
}

void targets_upgrade_tab(struct browser *browser, struct tab *tab)
{
    world_reinstall(browser, tab);
    prepare(browser, tab->session, false);
    reposts_assume_posted(browser, tab);
}

/* Takes on a tab that is waiting to run; past the limit it is closed. It becomes the current one
 * only if an action opened it, so that a page cannot capture the planner's next key presses. */
static void adopt_tab(struct browser *browser, const char *session, const json_t *about)
{
    const char *target = json_text_at(about, "targetId", "");
    const char *opener = json_text_at(about, "openerId", "");
    struct tab *tab = browser->tabs;
    while (tab < browser->tabs + PAGE_MAX_TABS && tab_is_open(tab))
        tab++;
    if (tab == browser->tabs + PAGE_MAX_TABS) {
        /* Its opener is stopped until it runs, and neither detaching nor closing makes it run. */
        cdp_send(&browser->pipe, session, "Runtime.runIfWaitingForDebugger", NULL);
        browser_send(browser, NULL, "Target.closeTarget", json_pack("{ss}", "targetId", target));
        return;
    }
    bool acting = browser->acting || clock_monotonic_ns() < browser->person_acts_until_ns;
    id_copy(tab->session, session);
    id_copy(tab->frames[0].id, target);
    tab->requests = json_object();
    tab->loading = browser->current != NULL;
    if (browser->current && (*opener || acting))
        id_copy(tab->came_from, browser->current->session);
    tab_set_url(tab, "about:blank", "");
    survey_adopt(browser, tab, opener);
    if (!tab->surveyed && (!browser->current || (acting && !browser->current->surveyed)))
        browser->current = tab;
    start_documents(browser, tab, session);
}

void on_attached(struct browser *browser, struct source from, const json_t *params)
{
    const json_t *about = json_object_get(params, "targetInfo");
    const char *type = json_text_at(about, "type", "");
    const char *session = json_text_at(params, "sessionId", "");
    bool is_frame = from.tab && strcmp(type, "iframe") == 0;
    if (!*from.session && strcmp(type, "page") == 0)
        adopt_tab(browser, session, about);
    if (!is_frame && page_word_index(workers, type) < 0)
        return;
    json_object_set_new(browser->targets, session,
                        json_pack("{sssssssI}", "type", type, "id",
                                  json_text_at(about, "targetId", ""), "parent", from.session,
                                  "tab", from.tab ? tab_number(browser, from.tab) : 0));
    if (is_frame) {
        start_documents(browser, from.tab, session);
        causes_trace(browser, session);
        return;
    }
    start_worker(browser, session);
    browser->has_service_workers |= strcmp(type, "service_worker") == 0;
    targets_release_workers(browser);
}

/* The browser does not report the end of the sessions below one that has ended. */
static void forget_target(struct browser *browser, const char *session)
{
    struct tab *tab = tab_above(browser, session);
    if (json_object_del(browser->targets, session))
        return;
    traffic_forget_session(browser, session);
    for (size_t i = 1; tab && i < MAX_FRAMES; i++) {
        if (strcmp(tab->frames[i].session, session) == 0)
            frame_remove(tab, &tab->frames[i]);
    }
    AUTO_JSON json_t *others = json_copy(browser->targets);
    const char *other;
    const json_t *target;
    json_object_foreach(others, other, target) {
        if (strcmp(json_text_at(target, "parent", ""), session) == 0)
            forget_target(browser, other);
    }
}

void on_detached(struct browser *browser, UNUSED struct source from, const json_t *params)
{
    const char *session = json_text_at(params, "sessionId", "");
    struct tab *gone = tab_of_session(browser, session);
    if (gone)
        tab_forget(browser, gone);
    else
        forget_target(browser, session);
    emulation_renew(browser);
}

/* A frame whose process has died stays in its parent, empty, until it is loaded again. */
void on_crashed(struct browser *browser, struct source from, UNUSED const json_t *params)
{
    struct tab *tab = from.tab;
    traffic_forget_session(browser, from.session);
    for (size_t i = 1; tab && i < MAX_FRAMES; i++) {
        if (strcmp(tab->frames[i].session, from.session) != 0)
            continue;
        frame_empty(tab, &tab->frames[i]);
        tab->frames[i].crashed = true;
    }
    if (!tab || strcmp(tab->session, from.session) != 0)
        return;
    tab->crashed = true;
    tab->navigating = tab->loading = false;
    frame_empty(tab, tab->frames);
    if (browser->dialog.tab == tab)
        dialog_forget(browser);
}

/* A tab or a frame keeps its scripts for new documents. */
void on_restarted(struct browser *browser, struct source from, UNUSED const json_t *params)
{
    if (!session_has_documents(browser, from.session))
        start_worker(browser, from.session);
}

static bool is_attached(const struct browser *browser, const json_t *id)
{
    const char *session;
    const json_t *target;
    json_object_foreach(browser->targets, session, target) {
        if (json_equal(json_object_get(target, "id"), id))
            return true;
    }
    return false;
}

void targets_attach_to_running(struct browser *browser, const char *type)
{
    AUTO_JSON json_t *found = NULL;
    browser_call(browser, NULL, "Target.getTargets", json_pack("{s[{ss}]}", "filter", "type", type),
                 &found);
    size_t index;
    const json_t *target;
    json_array_foreach(json_object_get(found, "targetInfos"), index, target) {
        json_t *id = json_object_get(target, "targetId");
        if (!is_attached(browser, id))
            browser_call(browser, NULL, "Target.attachToTarget",
                         json_pack("{sOsb}", "targetId", id, "flatten", true), NULL);
    }
}

void targets_release_workers(struct browser *browser)
{
    if (browser->acting || emulation_reaches_workers(browser) ||
        devtools_has_client(&browser->pipe))
        return;
    AUTO_JSON json_t *targets = json_copy(browser->targets);
    const char *session;
    const json_t *target;
    json_object_foreach(targets, session, target) {
        if (strcmp(json_text_at(target, "type", ""), "service_worker") != 0)
            continue;
        cdp_detach_when_done(&browser->pipe, session);
        forget_target(browser, session);
    }
}
