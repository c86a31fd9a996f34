/* The memory of Carrel 0.1.0's carrel-page (page protocol 1, x86-64), which snapshots hold.
 *
 * This is a stored format: never change it, and use no constant or struct of today's in it. Only
 * upgrade.c reads it. Each pointer is an address in the old process. */
#pragma once

#include <jansson.h>

#include "base/common.h"

#define V1_ID_SIZE 64
#define V1_FRAMES 64
#define V1_TABS 16
#define V1_NOTES 1024
#define V1_CLIENTS 8
#define V1_FIRST_COMMAND (1 << 30)
#define V1_POLL 7 /* the numbers of system calls */
#define V1_RESTART_SYSCALL 219

/* The values that a tab's `load` can have. */
enum v1_load {
    V1_LOAD_OK = 0,
    V1_LOAD_HTTP_ERROR = 13,
    V1_LOAD_UNREACHABLE = 14,
};

struct v1_buffer {
    const uint8_t *data;
    size_t length, consumed, capacity;
};

struct v1_world {
    char id[V1_ID_SIZE];
    int64_t number;
    char document[V1_ID_SIZE];
    int64_t policy_serial;
    bool trusted;
    struct v1_buffer handle_ranges; /* pairs of int64_t: the first, and one past the last */
    const json_t *known_roots;
};

struct v1_frame {
    char id[V1_ID_SIZE];
    char parent_id[V1_ID_SIZE];
    bool known_to_parent;
    struct v1_world world;
};

struct v1_tab {
    char session[V1_ID_SIZE];
    struct v1_frame frames[V1_FRAMES];
    const char *url;
    char document_request[V1_ID_SIZE];
    const json_t *requests;
    bool navigating, loading, crashed, hung;
    enum v1_load load;
    int64_t http_status;
    int64_t file_chooser;
};

struct v1_note {
    int64_t handle;
    const char *text;
};

struct v1_dialog {
    const struct v1_tab *tab;
    const char *kind, *message, *suggestion;
};

struct v1_browser {
    const char *home, *program;
    char *const *extra_flags;

    const json_t *policy;
    bool masking;
    uint64_t start_ms, request_ms, quiet_ms, busy_ms;

    int32_t pid, commands, replies;
    struct v1_buffer input;
    size_t input_searched;
    int64_t last_command, awaited;
    const json_t *reply;
    uint64_t deadline_ns;
    uintptr_t clients[V1_CLIENTS];

    struct v1_tab tabs[V1_TABS];
    const struct v1_tab *current;
    struct v1_dialog dialog;
    uint64_t last_traffic_ns;
    bool acting, download_began, refused;
    const json_t *downloads;
    uint32_t upload_count;

    int64_t next_handle;
    struct v1_note notes[V1_NOTES];
    size_t note_count;
    const json_t *opened_urls, *view;
};

_Static_assert(sizeof(struct v1_browser) == 355272 && sizeof(struct v1_tab) == 21160,
               "the layout of version 1 is a stored format");
