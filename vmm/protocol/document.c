#include "vmm/protocol/document.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "vmm/protocol/fields.h"

static void append_utf8(struct buffer *out, uint32_t code)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4] = {(uint8_t)(lead[extra] | code >> (6 * extra))};
    for (int i = 1; i <= extra; i++)
        bytes[i] = 0x80 | ((code >> (6 * (extra - i))) & 0x3f);
    buffer_append(out, bytes, (size_t)extra + 1);
}

/* A lone surrogate comes out as bytes that the JSON parser then refuses, with their place. */
static void utf16_to_utf8(const uint8_t *bytes, size_t length, bool big_endian, struct buffer *out)
{
    const uint8_t *high = bytes + !big_endian;
    const uint8_t *low = bytes + big_endian;
    for (size_t at = 0; at + 1 < length; at += 2) {
        uint32_t code = (uint32_t)high[at] << 8 | low[at];
        uint32_t next = at + 3 < length ? (uint32_t)high[at + 2] << 8 | low[at + 2] : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        append_utf8(out, code);
    }
}

static void decode(const uint8_t *bytes, size_t length, struct buffer *text)
{
    bool even = length >= 2 && length % 2 == 0;
    bool big_endian = even && (bytes[0] == 0 || (bytes[0] == 0xfe && bytes[1] == 0xff));
    bool little_endian = even && (bytes[1] == 0 || (bytes[0] == 0xff && bytes[1] == 0xfe));
    if (big_endian || little_endian)
        utf16_to_utf8(bytes, length, big_endian, text);
    else
        buffer_append(text, bytes, length);
    if (text->length >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0)
        buffer_consume(text, 3);
}

/* What the parser's own words leave a person guessing at. `end` is just past where it stopped. */
static const char *likely_cause(const struct buffer *text, size_t end)
{
    if (end == 0 || end > text->length)
        return NULL;
    uint8_t last = text->data[--end];
    while (end > 0 && strchr(" \t\r\n", text->data[end - 1]))
        end--;
    if ((last == '}' || last == ']') && end > 0 && text->data[end - 1] == ',')
        return "JSON allows no comma after the last item";
    if ((last == '/' || last == '#') && (end == 0 || text->data[end - 1] != '\\'))
        return "JSON allows no comments";
    return NULL;
}

json_t *document_parse(const uint8_t *bytes, size_t length, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    decode(bytes, length, &text);
    if (text.length == 0) {
        error_set(err, "it is empty");
        return NULL;
    }

    json_error_t fault;
    json_t *value = json_loadb((char *)text.data, text.length, JSON_REJECT_DUPLICATES, &fault);
    if (value)
        return value;
    const char *cause = json_error_code(&fault) == json_error_invalid_utf8
                            ? "this is not UTF-8; save the file as UTF-8"
                            : likely_cause(&text, (size_t)fault.position);
    error_set(err, "line %d, column %d: %s", fault.line, fault.column, cause ? cause : fault.text);
    return NULL;
}

json_t *document_load(const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (strcmp(path, "-") != 0) {
        if (file_read(AT_FDCWD, path, DOCUMENT_MAX_SIZE, &bytes, err))
            return NULL;
    } else if (fd_read_all(STDIN_FILENO, DOCUMENT_MAX_SIZE, &bytes)) {
        error_errno(err, "cannot read standard input");
        return NULL;
    }
    json_t *value = document_parse(bytes.data, bytes.length, err);
    if (!value)
        error_wrap(err, "%s", path);
    return value;
}

/* The offset of the one key in `text` with this name, quotes included, or -1. */
static ssize_t find_only_key(const char *text, const char *quoted)
{
    ssize_t found = -1;
    for (const char *at = text; (at = strstr(at, quoted)); at++) {
        const char *after = at + strlen(quoted);
        if (after[strspn(after, " \t\r\n")] != ':')
            continue;
        if (found >= 0)
            return -1;
        found = at - text;
    }
    return found;
}

int document_blame(const char *path, struct error *err)
{
    const char *key = strstr(err->text, FIELD_UNKNOWN_KEY);
    struct stat status;
    struct error ignored;
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (!key || stat(path, &status) || !S_ISREG(status.st_mode) ||
        file_read(AT_FDCWD, path, DOCUMENT_MAX_SIZE, &bytes, &ignored))
        return error_wrap(err, "%s", path);
    key += strlen(FIELD_UNKNOWN_KEY);
    AUTO_FREE char *quoted = alloc_format("\"%.*s\"", (int)strcspn(key, "'"), key);
    decode(bytes.data, bytes.length, &text);
    buffer_append(&text, "", 1);
    ssize_t offset = find_only_key((char *)text.data, quoted);
    int line = 1;
    int column = 1;
    for (ssize_t i = 0; i < offset; i++) {
        line += text.data[i] == '\n';
        column = text.data[i] == '\n' ? 1 : column + ((text.data[i] & 0xc0) != 0x80);
    }
    return offset < 0 ? error_wrap(err, "%s", path)
                      : error_wrap(err, "%s: line %d, column %d", path, line, column);
}
