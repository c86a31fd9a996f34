#include "host/spec/edit.h"

#include <string.h>

#include "base/fields.h"
#include "base/names.h"

#define KEY(name) KEY_OF(struct spec, name)
#define OVERRIDE(name) #name, offsetof(struct spec_overrides, name)

static const struct text_override {
    const char *key;
    size_t offset;
} text_overrides[] = {
    {OVERRIDE(name)},       {OVERRIDE(tenant)},       {OVERRIDE(image)},     {OVERRIDE(from)},
    {OVERRIDE(kernel)},     {OVERRIDE(memory)},       {OVERRIDE(timeout)},   {OVERRIDE(on_exit)},
    {OVERRIDE(idle_after)}, {OVERRIDE(cpu_baseline)}, {OVERRIDE(root_disk)},
};

static const char *text_of(const struct spec_overrides *overrides, const struct text_override *row)
{
    return *(const char *const *)((const char *)overrides + row->offset);
}

static json_t *member_made_if_missing(json_t *document, const char *key, json_t *empty)
{
    if (json_object_get(document, key))
        json_decref(empty);
    else
        json_object_set_new(document, key, empty);
    return json_object_get(document, key);
}

static void anchor_here(json_t *document, const char *key)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (current)
        field_anchor_path(json_object_get(document, key), current);
}

int spec_override(json_t *document, const struct spec_overrides *overrides, struct error *err)
{
    if (overrides->image || overrides->from) {
        json_object_del(document, KEY(image));
        json_object_del(document, KEY(from));
    }
    for (size_t i = 0; i < COUNT_OF(text_overrides); i++) {
        const char *text = text_of(overrides, &text_overrides[i]);
        if (text && json_object_set_new(document, text_overrides[i].key, json_string(text)))
            return error_set(err, "'%.64s' is not UTF-8", text);
    }
    if (overrides->kernel)
        anchor_here(document, KEY(kernel));
    if (overrides->image && strchr(overrides->image, '/'))
        anchor_here(document, KEY(image));
    if (overrides->cpus)
        json_object_set_new(document, KEY(cpus), json_integer(overrides->cpus));
    if (overrides->early_console)
        json_object_set_new(document, KEY(early_console), json_true());
    for (size_t i = 0; i < json_array_size(overrides->hosts); i++)
        json_array_append_new(member_made_if_missing(document, KEY(egress), json_array()),
                              json_pack("{sO}", KEY_OF(struct egress_rule, host),
                                        json_array_get(overrides->hosts, i)));
    if (json_object_size(overrides->env) > 0)
        json_object_update(member_made_if_missing(document, KEY(env), json_object()),
                           overrides->env);
    return 0;
}

bool spec_error_is_overridden(const struct spec_overrides *overrides, const struct error *err)
{
    for (size_t i = 0; err->key_path_length > 0 && i < COUNT_OF(text_overrides); i++) {
        if (strcmp(err->key_path, text_overrides[i].key) == 0)
            return text_of(overrides, &text_overrides[i]) != NULL;
    }
    return false;
}

int spec_set_entrypoint(json_t *document, const char *program)
{
    return json_object_set_new(document, KEY(entrypoint),
                               json_pack("[s*]", *program ? program : NULL));
}

const char *spec_tenant(const json_t *document, struct error *err)
{
    const char *name = json_text_at(document, KEY(tenant), "default");
    if (name_check("tenant", name, err) == 0)
        return name;
    error_at(err, KEY(tenant));
    return NULL;
}

void spec_replace_tenant(json_t *document, const char *tenant)
{
    if (json_object_get(document, KEY(tenant)))
        json_object_set_new(document, KEY(tenant), json_string(tenant));
}

void spec_isolate(json_t *document)
{
    json_object_del(document, KEY(egress));
    json_object_del(document, KEY_OF(struct egress, credentials));
    json_object_del(document, KEY(vsock));
}

void spec_keep_volumes(struct spec *spec, const json_t *saved)
{
    json_t *kept = json_object_get(saved, KEY(volumes));
    if (kept)
        json_object_set(spec->document, KEY(volumes), kept);
    spec->volumes = spec_volumes_from(spec->document);
}

json_t *spec_for_saved_machine(const json_t *document, const json_t *saved)
{
    json_t *volumes = json_object_get(saved, KEY(volumes));
    json_t *own = json_deep_copy(document);
    json_object_del(own, KEY(cpus));
    json_object_del(own, KEY(memory));
    json_object_del(own, KEY(volumes));
    if (json_array_size(volumes) > 0)
        json_object_set(own, KEY(volumes), volumes);
    return own;
}

json_t *spec_first_snapshot(const json_t *document)
{
    return json_object_get(document, KEY(from));
}
