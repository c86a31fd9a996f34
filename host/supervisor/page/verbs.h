/* The table of page verbs. The sockets' methods, `carrel page` with its help, completion and man
 * page, and the tools of MCP and the Python client all come from it. */
#pragma once

#include "host/supervisor/page/outcome.h"
#include "host/supervisor/rpc/request.h"

#define PAGE_METHOD_PREFIX "page."

/* A flag of the command that does more than set the parameter of its own name. */
struct page_flag {
    const char *name;
    const char *key;      /* the parameter that it sets, or NULL if it takes only a point */
    const char *replaces; /* the argument that is then left out */
    const char *x, *y;    /* the parameters that X,Y sets, if it takes a point */
};

struct page_tool_param {
    const char *key;
    const char *description; /* or NULL */
};

/* Each list may be NULL, and ends with a zeroed item. */
struct page_verb {
    /* Its name, parameters and sockets. Without METHOD_AGENT it is the operator's alone. */
    struct method method;
    /* Optional: a rule among parameters that have passed their fields. */
    int (*check)(const json_t *params, struct error *err);
    enum outcome_kind outcome;
    bool passive;    /* a write that is refused meanwhile does not make it blocked_write */
    bool sends_file; /* the spec's uploads that its "name" or "names" names */

    const char *help;  /* one sentence, without its full stop; NULL leaves it out of the command */
    const char *usage; /* of its arguments and flags, or NULL */
    const char *const *arguments; /* the parameters that they set; a list takes the rest */
    size_t required_arguments;
    const struct page_flag *flags;

    struct {
        bool offered;
        bool only_reads;
        const char *description;              /* if it is not `help` */
        const struct page_tool_param *params; /* a model is offered only these */
    } tool;
};

/* NULL-terminated. */
extern const char *const page_buttons[], *const page_dialog_actions[];

/* Ends with a NULL method.name. */
extern const struct page_verb page_verbs[];

/* By its method's name, such as "page.open". NULL if there is none. */
const struct page_verb *page_verb_find(const char *method);

/* NULL if it has no such parameter. */
const struct field *page_verb_field(const struct page_verb *verb, const char *key);

/* Such as "open". */
static inline const char *page_verb_name(const struct page_verb *verb)
{
    return verb->method.name + sizeof(PAGE_METHOD_PREFIX) - 1;
}
