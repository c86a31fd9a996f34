#include "base/text.h"

#include <ctype.h>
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
