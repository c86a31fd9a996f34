/* Listing and removing the objects whose names start with `prefix`. */
#pragma once

#include "host/store/s3.h"

/* A new list of the rest of each name, from the store's first page; or, unless `after` is NULL,
 * from the page that follows that name. It leaves out any name that Carrel could not have written.
 */
json_t *list_objects(struct s3 *s3, const char *prefix, const char *after, struct error *err);

enum store_outcome remove_object(struct s3 *s3, const char *name, struct error *err);
enum store_outcome purge_objects(struct s3 *s3, const char *prefix, struct error *err);
