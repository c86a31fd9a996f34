/* guest/page: carrel-page, the program in the guest that drives Chromium and masks what it shows.
 *
 * It may touch Chromium, the browser's home folder, the supervisor's connection and, once, the
 * carrel-page of an older snapshot (upgrade.h). Its layers are transport/, model/ and verbs/, and
 * each includes only those before it. Other programs may include this header alone.
 *
 * These are its messages, on a channel from the supervisor to the guest's vsock port PAGE_PORT.
 * The supervisor sends PAGE_CONFIGURE first on every connection, then one request at a time. The
 * guest answers under the request's id with its blobs, if any, and then one PAGE_RESULT. The
 * supervisor treats all of it as hostile: it checks a result field by field, and never parses a
 * blob. */
#pragma once

#include "base/buffer.h"

/* Each result has it, except in version 1. An older carrel-page is replaced when its guest wakes,
 * which goes by GUEST_PROTOCOL_VERSION: raise the two together, also for a fix alone. */
#define PAGE_PROTOCOL_VERSION 2
#define PAGE_PORT 2
#define PAGE_LISTENER_FD 3

#define PAGE_MAX_RESULT (1 * MIB)
#define PAGE_MAX_QUERY (512 * KIB)
#define PAGE_MAX_QUERY_TEXTS 1024
#define PAGE_MAX_SCREENSHOT (8 * MIB)
#define PAGE_MAX_UPLOAD (32 * MIB) /* of all the files of one request */
#define PAGE_MAX_UPLOAD_FILES 16
#define PAGE_MAX_REGION_TEXT (64 * KIB)
#define PAGE_MAX_REGIONS 1000           /* for one label */
#define PAGE_MAX_REGIONS_TEXT (8 * MIB) /* of them all */
#define PAGE_MAX_TYPED_TEXT (64 * KIB)
#define PAGE_MAX_URL (8 * KIB)
#define PAGE_MAX_HANDLE ((1LL << 53) - 1)
#define PAGE_MAX_VIEW_NODES 2048 /* in one part */
#define PAGE_MAX_VIEW_DEPTH 31
#define PAGE_MAX_VIEW_PARTS 65535
#define PAGE_MAX_TABS 16
#define PAGE_MAX_DOWNLOADS 256
#define PAGE_MAX_DEVTOOLS_CLIENTS 8
#define PAGE_MAX_DEVTOOLS_MESSAGE (128 * MIB)
#define PAGE_MAX_LOGIN (24 * MIB)
#define PAGE_MAX_LOGIN_COOKIES (2 * MIB)
#define PAGE_MAX_LOGIN_ITEMS 4096 /* cookies, and again origins */
#define PAGE_WIDTH 1280
#define PAGE_HEIGHT 800
#define PAGE_MAX_SIDE 4096 /* of the viewport */

#define PAGE_DEFAULT_LABEL "untrusted"
#define PAGE_PRIVATE_LABEL "private" /* of what a person has typed */

/* In a result's text it lies on both sides of each phrase, and in a value between typed texts. */
#define PAGE_PIECE_EDGE "\x1f"
/* In a value, it ends the text to show and starts the typed texts that account for it. */
#define PAGE_WITNESS_EDGE "\x1e"
/* The places of a query that are not an element's: see PAGE_QUERY. */
#define PAGE_PLACE_DIALOG "window dialog"
#define PAGE_PLACE_IMAGE "image"
#define PAGE_PLACE_URL "url"

/* After an "ok" to this verb, the connection is a DevTools client's stream, and the next request
 * needs a new one. It carries that protocol's messages both ways, each ended by a NUL. An empty one
 * says that the client has left; a fork or a sleep ends the stream without it. */
#define PAGE_DEVTOOLS_VERB "devtools"

enum page_message {
    /* JSON; no answer. {"masking": bool, "trust": [{"origin", "trusted", "untrusted", "labels",
     *  "patterns", "vocabulary": the versions of its lists, if it has any}], most exact first,
     *  "first_handle": no new handle may be lower,
     *  "start_ms": to start the browser, "request_ms": for a request,
     *  "quiet_ms": how long a settled page has not changed,
     *  "busy_ms": how long to wait for that, and for its requests to end,
     *  "browser": the spec's key of that name, if it has one} */
    PAGE_CONFIGURE = 1,
    /* JSON: {"verb": ..., and the parameters of the method page.VERB}. More verbs:
     *   "ping"     does nothing.
     *   "screen"   gives an unmasked JPEG, "tabs": [{"tab", "current", "url"}] and any
     *              "open_dialog": {"kind", "message"}. Like "ping", it starts no browser.
     *   "input"    a person's, as the method takeover.input has it. That method's other verbs come
     *              with "by_person".
     *   "warm"     starts the browser and exercises it.
     *   "rehearse" loads a sample in the current tab. Only for a guest that is then thrown away.
     *   "regions"  with one of "handle", "selector" and "label", and perhaps "annotated". Each
     * region's text comes as a blob, and the result lists them in that order: "regions":
     * [{"handle", "status"}]. The blob of one that is "too_long" is empty. "partial" says that a
     * label's regions lie in a list that has more rows than it has drawn.
     * For a saved login, "export_login" takes more "origins" to look in. Its first blob is the
     * result of Storage.getCookies, and each other is an origin, a space and its local storage.
     * "import_login" takes "cookies", and "storage" by origin. Its result counts those that were
     * "refused_items". An upload has "names" and "sizes", of the files that are joined in its blob.
     */
    PAGE_REQUEST,
    /* Bytes, ahead of the request or result that they belong to: a file to upload, a PNG, or a
     * region's text. */
    PAGE_BLOB,
    /* JSON: {"status": a page_status_names word, "version", ...}. A view has "part", "parts" and
     * "nodes", a flat list in document order of {"depth", "role", "handle", "text", "masked":
     * label, ...}. An action on an element has "target": {"role", "text", "origin"}. "blocked"
     * says that the page lacks something that the gateway refused. An action has "refused" if the
     * gateway refused a request that it caused, and "wrote" if one may have been refused as a
     * write. "local" says that the document that it asked for is served by the guest itself.
     */
    PAGE_RESULT,
    /* From the guest, during a request. JSON: {"origin", "texts": [[place, text]]}. The text of an
     * image is a digest of its content. The vocabularies themselves never enter the guest. */
    PAGE_QUERY,
    /* JSON: for each text false, or {"text": the phrase to show, "reach": "place", "anywhere" or
     * "control", "whole": whether it has no masked piece}. For an image or a URL, false or true. */
    PAGE_VERDICTS,
};

enum page_status {
    PAGE_OK,
    PAGE_DIALOG,
    PAGE_DOWNLOAD,
    PAGE_STALE,
    PAGE_NO_MATCH,
    PAGE_AMBIGUOUS,
    PAGE_HIDDEN,
    PAGE_OBSCURED,
    PAGE_DISABLED,
    PAGE_WRONG_ELEMENT,
    PAGE_WRONG_ORIGIN,
    PAGE_BAD_VALUE,
    PAGE_TOO_LONG,
    PAGE_HTTP_ERROR,
    PAGE_UNREACHABLE,
    PAGE_TIMEOUT,
    PAGE_CRASHED,
    PAGE_WOULD_REPOST,
    PAGE_NO_SANDBOX,
    PAGE_NO_EFFECT,
    PAGE_FAILED,
    /* Only the supervisor says the rest. */
    PAGE_BLOCKED,
    PAGE_BLOCKED_WRITE,
    PAGE_UNAVAILABLE,
    PAGE_OVER_BUDGET,
    /* Only a handoff or a takeover ends in these. */
    PAGE_DECLINED,
    PAGE_LEFT,
    PAGE_STATUS_COUNT,
};

/* The most statuses that any one verb can end in. */
#define PAGE_VERB_STATUSES PAGE_DECLINED

/* NULL-terminated lists of all the words that may stand in a result. */
extern const char *const page_status_names[];
extern const char *const page_roles[];
extern const char *const page_states[];
extern const char *const page_own_labels[]; /* for masks that no rule names */
extern const char *const page_dialog_kinds[];
extern const char *const page_download_states[];

/* The index of `word` (which may be NULL) in one of those lists, or -1. */
int page_word_index(const char *const *words, const char *word);

/* Whether a planner may open `url`: http or https, with no control character. */
bool page_url_is_web(const char *url);

/* The size, with its NUL, of the DevTools message at the start of `input`, or 0 if that is not all
 * there. *searched starts at 0, and spares searching the same bytes again. */
size_t page_devtools_next(const struct buffer *input, size_t *searched);
