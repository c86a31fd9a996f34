/* Signed requests to an S3-compatible store, through libcurl. Bodies pass through one file. */
#pragma once

#include <curl/curl.h>

#include "vmm/protocol/json.h"
#include "vmm/protocol/store_messages.h"

struct s3 {
    CURL *curl;
    json_t *settings; /* of STORE_OPEN */
    char *bucket_url; /* with no final slash */
    char *prefix;     /* empty, or with a final slash */
    int staging;      /* what a PUT sends, and where a GET's answer is left */
    store_report *report;
};

struct s3_request {
    const char *method;  /* GET, HEAD, PUT or DELETE */
    const char *key;     /* whole; "" for the bucket */
    const char *query;   /* sorted and encoded, or NULL */
    const char *version; /* a PUT's condition, or NULL */
    char etag[128];      /* of the answer */
};

int s3_open(struct s3 *s3, json_t *settings, int staging, struct error *err);
void s3_close(struct s3 *s3);

/* Tries a few times, unless it has a condition: that may have held the first time. */
enum store_outcome s3_perform(struct s3 *s3, struct s3_request *request, struct error *err);
