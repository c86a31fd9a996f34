/* The changes that Carrel itself makes to a spec's document: a command's flags, and what a saved
 * machine fixes. */
#pragma once

#include "host/spec/spec.h"

/* Each is named after the key that it replaces, and is NULL or 0 if its flag was not given. */
struct spec_overrides {
    const char *name, *tenant, *image, *from, *kernel, *memory, *timeout, *on_exit, *idle_after;
    const char *cpu_baseline, *root_disk;
    uint32_t cpus;
    bool early_console;
    const json_t *hosts; /* a list, added to `egress` */
    json_t *env;         /* an object, merged into `env` */
};

/* Before spec_check(). Their relative paths start from the current directory. */
int spec_override(json_t *document, const struct spec_overrides *overrides, struct error *err);
/* Whether an error is about a key that `overrides` replaced, and so not about the spec's file. */
bool spec_error_is_overridden(const struct spec_overrides *overrides, const struct error *err);
/* An empty `program` means no entry point. Fails, with no error set, unless it is UTF-8. */
int spec_set_entrypoint(json_t *document, const char *program);

/* The tenant that an unchecked document names. NULL if that is not a valid name. */
const char *spec_tenant(const json_t *document, struct error *err);
/* If the document names a tenant, makes it this one. */
void spec_replace_tenant(json_t *document, const char *tenant);

/* Removes every way out of the guest: `egress`, `credentials` and `vsock`. */
void spec_isolate(json_t *document);

/* `saved` is the spec that a machine was suspended with. Its guest has those volumes mounted, so
 * they replace the ones in `spec`, if it lists any. */
void spec_keep_volumes(struct spec *spec, const json_t *saved);
/* A new document: `document`, with the volumes of `saved`, and with no size for the machine. */
json_t *spec_for_saved_machine(const json_t *document, const json_t *saved);
/* The snapshot that an unchecked document starts from, or NULL. */
json_t *spec_first_snapshot(const json_t *document);
