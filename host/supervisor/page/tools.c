#include "host/supervisor/page/tools.h"

#include <string.h>

#include "host/supervisor/page/verbs.h"

/* A new list of the values that the parameter may have, or NULL if it is not limited to a list. */
static json_t *choices_of(const json_t *about, const struct page_verb *verb,
                          const struct field *field)
{
    if (strcmp(field->key, "credential") == 0)
        return json_incref(json_object_get(about, "credentials"));
    if (verb->sends_file && (strcmp(field->key, "name") == 0 || strcmp(field->key, "names") == 0))
        return json_incref(json_object_get(about, "uploads"));
    json_t *list = field->choices ? json_array() : NULL;
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        json_array_append_new(list, json_string(*choice));
    return list;
}

/* NULL if the spec leaves the parameter no use. Gemini refuses every tool if one has a list of
 * types, or a keyword that it does not know. */
static json_t *schema_of(const json_t *about, const struct page_verb *verb,
                         const struct field *field, const char *description)
{
    static const char *const types[] = {
        [FIELD_BOOL] = "boolean", [FIELD_INTEGER] = "integer", [FIELD_NUMBER] = "number",
        [FIELD_TEXT] = "string",  [FIELD_CHOICE] = "string",   [FIELD_DURATION] = "number"};
    AUTO_JSON json_t *choices = choices_of(about, verb, field);
    if ((choices && json_array_size(choices) == 0) ||
        (strcmp(field->key, "from") == 0 && !json_true_at(about, "copy_masked")))
        return NULL;
    if (field->kind == FIELD_TEXT_LIST)
        return json_pack("{ss ss* s{ss sO*}}", "type", "array", "description", description, "items",
                         "type", "string", "enum", choices);
    if (field->kind == FIELD_LIST) /* of handles */
        return json_pack("{ss ss* s{ss}}", "type", "array", "description", description, "items",
                         "type", "integer");
    const char *type = field->kind < COUNT_OF(types) ? types[field->kind] : NULL;
    return json_pack("{ss ss* sO*}", "type", type, "description", description, "enum", choices);
}

/* NULL if the spec leaves the verb no use. */
static json_t *tool_of(const json_t *about, const struct page_verb *verb)
{
    if (verb->outcome == OUTCOME_PICTURE &&
        strcmp(json_text_at(about, "disclosure", ""), "sealed") == 0)
        return NULL;
    if (verb->sends_file && json_array_size(json_object_get(about, "uploads")) == 0 &&
        !json_true_at(about, "copy_masked"))
        return NULL;
    AUTO_JSON json_t *required = json_object();
    AUTO_JSON json_t *optional = json_object();
    for (const struct page_tool_param *param = verb->tool.params; param && param->key; param++) {
        const struct field *field = page_verb_field(verb, param->key);
        json_t *schema = schema_of(about, verb, field, param->description);
        if (schema)
            json_object_set_new(field->required ? required : optional, param->key, schema);
        else if (field->required)
            return NULL;
    }
    return json_pack("{ss ss+ sb sO sO}", "method", verb->method.name, "description",
                     verb->tool.description ? verb->tool.description : verb->help, ".",
                     "only_reads", verb->tool.only_reads, "required", required, "optional",
                     optional);
}

json_t *page_tools(const json_t *about)
{
    json_t *tools = json_array();
    for (const struct page_verb *verb = page_verbs; verb->method.name; verb++) {
        json_t *tool = verb->tool.offered ? tool_of(about, verb) : NULL;
        if (tool)
            json_array_append_new(tools, tool);
    }
    return tools;
}
