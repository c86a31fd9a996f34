#include "host/supervisor/module.h"

static void step(struct session *session, const struct error *failure)
{
    struct module_steps *steps = &session->steps;
    if (session->state == SESSION_ENDING)
        return;
    while (!failure && modules[steps->next]) {
        const struct module *module = modules[steps->next++];
        void (*const hooks[])(struct session *, step_done *) = {
            [HOOK_BEFORE_START] = module->before_start,
            [HOOK_PREPARE] = module->prepare,
            [HOOK_BEFORE_SLEEP] = module->before_sleep,
        };
        if (hooks[steps->hook]) {
            hooks[steps->hook](session, step);
            return;
        }
    }
    steps->then(session, failure);
}

void modules_run(struct session *session, enum module_hook hook, step_done *then)
{
    session->steps = (struct module_steps){.hook = hook, .then = then};
    step(session, NULL);
}

bool modules_hold(const struct request *request)
{
    for (const struct module *const *module = modules; *module; module++) {
        if ((*module)->holds && (*module)->holds(request))
            return true;
    }
    return false;
}

int modules_admit_fork(const struct request *request, size_t count, struct error *err)
{
    for (const struct module *const *module = modules; *module; module++) {
        if ((*module)->admit_fork && (*module)->admit_fork(request, count, err))
            return -1;
    }
    return 0;
}

void modules_warm_up(struct session *session, request_answered *answered, void *context)
{
    const struct module *const *module = modules;
    while (*module && !(*module)->warm_up)
        module++;
    if (*module)
        (*module)->warm_up(session, answered, context);
    else
        answered(context, NULL, "no module drives a browser");
}

const struct module *module_with_exercise(const struct session *session)
{
    const struct module *const *module = modules;
    while (*module && !((*module)->has_exercise && (*module)->has_exercise(session)))
        module++;
    return *module;
}
