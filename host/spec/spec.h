/* host/spec: the spec, which is everything that an operator says about a fork tree. docs/spec.md
 * lists its keys.
 *
 * A spec is checked and normalised as JSON, and then read once into `struct spec`. Only this folder
 * knows the keys as strings. Other code uses the structs, and keeps the JSON to store, print or
 * send.
 *
 * It uses only base/ and the limits in other programs' messages.h. It reads the files that it is
 * asked to load, and the rules files that a spec names. It reads no secret and writes nothing. */
#pragma once

#include "host/spec/cpu_baseline.h"
#include "host/spec/egress/egress.h"
#include "host/spec/spec_browser.h"
#include "host/spec/spec_qmodel.h"
#include "host/spec/spec_store.h"
#include "host/spec/spec_trust.h"
#include "vmm/messages.h"

#define SPEC_MAX_SESSIONS 4096
#define SPEC_FIRST_MAPPED_PORT 1024

enum disclosure {
    DISCLOSURE_MASKED,
    DISCLOSURE_OPEN,
    DISCLOSURE_SEALED,
};

extern const char *const disclosure_names[];

/* Each is 0 if not given. */
struct spec_limits {
    double cpu;
    uint64_t memory, disk_rate, network_rate, audit_log;
    uint32_t processes;
    bool required; /* true if not given */
};

#define SPEC_MAX_VOLUMES (VMM_MAX_DISKS - 1) /* the other is for the root */
#define SPEC_MAX_VOLUME_PATH 255

struct spec_volume {
    const char *name, *path;
    uint64_t size; /* if it has to be made */
};

struct spec_volumes {
    size_t count;
    struct spec_volume items[SPEC_MAX_VOLUMES];
};

struct spec {
    json_t *document; /* owns the strings, and the other JSON */
    const char *tenant;
    const char *name, *image, *from, *kernel; /* each NULL if not given */
    uint32_t cpus;                            /* 0 if not given */
    uint64_t memory;                          /* likewise */
    uint64_t timeout_ms, idle_after_ms;       /* 0: never */
    enum vmm_baseline cpu_baseline;
    bool early_console;
    bool suspend_on_exit;
    enum disclosure disclosure;
    double budget_bits;
    size_t max_forks;   /* alive at once in the tree */
    size_t agent_forks; /* how many of them the agent socket may ask for */
    bool writable_forks;
    struct page_spec pages;
    struct browser_settings browser;
    json_t *entrypoint,
        *env;           /* a list and an object to send to the guest; each NULL if not given */
    json_t *vsock;      /* see spec_mapped_socket() */
    uint64_t root_disk; /* 0 if not given */
    struct spec_volumes volumes;
    struct spec_limits limits;
    struct egress egress;
    struct qmodel qmodel;
    struct store_settings store;
};

#define AUTO_SPEC __attribute__((cleanup(spec_free)))

/* Checks every key, and normalises the document in place so that it needs no other file but those
 * that hold secrets and certificates. Relative paths start from `directory`. */
int spec_check(json_t *document, const char *directory, struct error *err);

/* Reads a document that has passed spec_check(), and keeps a reference to it. */
struct spec spec_from(json_t *document);
void spec_free(struct spec *spec);

/* The volumes alone. `document` may be NULL or unchecked, and must outlast the result. */
struct spec_volumes spec_volumes_from(const json_t *document);
/* The path of the Unix socket that `vsock` maps a guest's port to, or NULL. */
const char *spec_mapped_socket(const struct spec *spec, uint32_t port);

/* Checks an object of environment variables, which may be NULL. */
int spec_check_environment(json_t *variables, struct error *err);
