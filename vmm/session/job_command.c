#include "vmm/session/job_command.h"

#include <string.h>

#include "vmm/protocol/guest_messages.h"

static void append_string(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

int job_command_encode(const struct job_plan *plan, json_t *tree_environment, struct buffer *out,
                       struct error *err)
{
    AUTO_JSON json_t *environment = json_copy(tree_environment);
    if (plan->environment)
        json_object_update(environment, plan->environment);
    struct guest_exec counts = {(uint32_t)json_array_size(plan->arguments),
                                (uint32_t)json_object_size(environment)};
    if (counts.argument_count == 0)
        return error_set(err, "the command is empty");

    buffer_append(out, &counts, sizeof(counts));
    append_string(out, plan->directory ? plan->directory : "/");
    for (size_t i = 0; i < counts.argument_count; i++)
        append_string(out, json_string_value(json_array_get(plan->arguments, i)));
    const char *name;
    json_t *value;
    json_object_foreach(environment, name, value) {
        buffer_format(out, "%s=", name);
        append_string(out, json_string_value(value));
    }
    if (counts.argument_count + counts.variable_count > GUEST_MAX_STRINGS ||
        out->length > GUEST_MAX_COMMAND)
        return error_set(err, "a command may have %d arguments and variables, of 256 KiB in all",
                         GUEST_MAX_STRINGS);
    return 0;
}

int job_command_refusal(uint32_t code, const char *program, struct error *err)
{
    const char *why = code == ENOENT    ? "there is no such program in the guest"
                      : code == ENOTDIR ? "its path or working directory is not a directory"
                      : code == EAGAIN  ? "the guest runs too many commands already"
                                        : strerror((int)code);
    error_set(err, "cannot run '%s': %s", program, why);
    return code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
