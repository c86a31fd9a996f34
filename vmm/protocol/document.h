/* JSON files as people save them. */
#pragma once

#include "vmm/protocol/json.h"

#define DOCUMENT_MAX_SIZE (4 * MIB)

/* Reads UTF-8 or UTF-16, with or without a byte order mark. The path "-" is standard input. An
 * error names the file, and the line and column where there is one. */
json_t *document_load(const char *path, struct error *err);
json_t *document_parse(const uint8_t *bytes, size_t length, struct error *err);

/* Puts the file's name before an error about its contents, and the place of an unknown key where
 * that is not in doubt. The parser keeps no places, so it reads the file again. Returns -1. */
int document_blame(const char *path, struct error *err);
