#include "base/text.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>
#include <string.h>

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (length == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *code = bytes[0];
        return 1;
    }
    size_t width = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || width > length)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[width] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code = value;
    return width;
}

size_t utf8_write(void *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    uint8_t *bytes = out;
    size_t width = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = width - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = (uint8_t)(leads[width] | code);
    return width;
}

/* A lone surrogate comes out as bytes that are not UTF-8, for the reader to refuse. */
static void utf16_to_utf8(struct buffer *text, bool big_endian)
{
    const uint8_t *high = text->data + !big_endian;
    const uint8_t *low = text->data + big_endian;
    struct buffer out = {0};
    buffer_reserve(&out, text->length / 2 * 3);
    for (size_t at = 0; at < text->length; at += 2) {
        uint32_t code = (uint32_t)high[at] << 8 | low[at];
        uint32_t next = at + 2 < text->length ? (uint32_t)high[at + 2] << 8 | low[at + 2] : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        out.length += utf8_write(out.data + out.length, code);
    }
    explicit_bzero(text->data, text->length);
    buffer_free(text);
    *text = out;
}

void text_from_saved(struct buffer *text)
{
    const uint8_t *bytes = text->data;
    bool even = text->length >= 2 && text->length % 2 == 0;
    bool big_endian = even && (bytes[0] == 0 || (bytes[0] == 0xfe && bytes[1] == 0xff));
    bool little_endian = even && (bytes[1] == 0 || (bytes[0] == 0xff && bytes[1] == 0xfe));
    if (big_endian || little_endian)
        utf16_to_utf8(text, big_endian);
    if (text->length >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0)
        buffer_consume(text, 3);
}

void text_trim(struct buffer *text)
{
    while (text->length > 0 && isspace(text->data[text->length - 1]))
        text->length--;
    while (text->length > 0 && isspace(text->data[0]))
        buffer_consume(text, 1);
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t text_escape(char *out, size_t size, const char *text, size_t length)
{
    size_t used = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        size_t width = utf8_decode(text + at, length - at, &code);
        bool plain = width > 0 && !is_control(code);
        if (used + (plain ? width : 4) >= size)
            break;
        if (plain) {
            memcpy(out + used, text + at, width);
            used += width;
            at += width;
        } else {
            out[used] = '\\';
            out[used + 1] = 'x';
            text_hex(out + used + 2, text + at++, 1);
            used += 4;
        }
    }
    out[used] = '\0';
    return used;
}

size_t text_distance(const char *one, const char *other)
{
    enum {
        LONGEST = 64
    };
    size_t row[LONGEST + 1];
    size_t columns = strnlen(other, LONGEST);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST && one[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            bool same = tolower((uint8_t)one[i]) == tolower((uint8_t)other[j - 1]);
            size_t best = MIN(MIN(row[j], row[j - 1]) + 1, diagonal + !same);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[columns];
}

struct real_text text_of_real(double value)
{
    struct real_text real;
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(real.text, sizeof(real.text), "%.*g", digits, value);
        if (strtod(real.text, NULL) == value)
            break;
    }
    return real;
}

void text_hex(char *out, const void *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        out[2 * i] = digits[byte >> 4];
        out[2 * i + 1] = digits[byte & 15];
    }
    out[2 * length] = '\0';
}
