#include "host/spec/egress/totp.h"

#include "host/spec/egress/credentials.h"
#include "tests/gateway/support.h"

/* "1234567890", in base32. */
#define TEN "GEZDGNBVGY3TQOJQ"
#define URL "otpauth://totp/Shop:ann?secret="

static struct totp parsed(const char *text)
{
    struct totp totp;
    struct error err;
    int64_t expires;
    AUTO_BUFFER struct buffer secret = {0};
    buffer_format(&secret, "%s", text);
    cr_assert_eq(secret_check(SECRET_TOTP, &secret, &expires, &err), 0, "%s: %s", text, err.text);
    cr_assert_eq(totp_parse(buffer_text(&secret), &totp, &err), 0);
    return totp;
}

Test(totp, gives_the_codes_of_rfc_6238)
{
    static const char *const urls[] = {
        URL TEN TEN "&digits=8", URL TEN TEN TEN "GEZA====&digits=8&algorithm=SHA256",
        URL TEN TEN TEN TEN TEN TEN "GEZDGNA=&digits=8&algorithm=SHA512"};
    static const struct {
        uint64_t seconds;
        const char *codes[3];
    } vectors[] = {{59, {"94287082", "46119246", "90693936"}},
                   {1111111109, {"07081804", "68084774", "25091201"}},
                   {1111111111, {"14050471", "67062674", "99943326"}},
                   {1234567890, {"89005924", "91819424", "93441116"}},
                   {2000000000, {"69279037", "90698825", "38618901"}},
                   {20000000000, {"65353130", "77737706", "47863826"}}};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        for (size_t j = 0; j < COUNT_OF(urls); j++) {
            struct totp totp = parsed(urls[j]);
            struct totp_code code = totp_code_at(&totp, vectors[i].seconds);
            cr_expect_str_eq(code.text, vectors[i].codes[j]);
        }
    }
}

Test(totp, a_seed_is_read_as_people_paste_it)
{
    static const char *const spellings[] = {
        TEN TEN,
        "\xef\xbb\xbf" TEN TEN "\r\n\r\n",
        "gezd gnbv gy3t qojq gezd gnbv gy3t qojq",
        "GEZD-GNBV-GY3T-QOJQ\xc2\xa0GEZD\tGNBVGY3TQOJQ======",
        "\"" TEN TEN "\"",
        URL TEN TEN "&issuer=Shop",
        "OTPAUTH://TOTP/What? #1?Issuer=A%26B&amp;Secret=" TEN "%20gezd+GNBVGY3TQOJQ%3D",
        URL TEN TEN "&algorithm=sha-1&digits=6&period=30&image=https://shop.example/a.png?v=2",
        URL TEN TEN "&digits=&period=&",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct totp totp = parsed(spellings[i]);
        struct totp_code code = totp_code_at(&totp, 59);
        cr_expect_str_eq(code.text, "287082", "%s", spellings[i]);
    }
}

Test(totp, a_refusal_names_the_cause_and_quotes_nothing)
{
    static const char *const cases[][2] = {
        {"123456", "not base32"},
        {"GEZDGNBVGY3TQ0JQ", "not base32"},
        {"GEZDGNBV=GY3TQOJQ", "not base32"},
        {"GEZD", "shorter"},
        {TEN "\n" TEN, "more than one line"},
        {"otpauth://hotp/a?secret=" TEN, "counter"},
        {"otpauth-migration://offline?data=" TEN, "exports"},
        {"otpauth://totp/" TEN, "no 'secret'"},
        {URL TEN "&secret=" TEN, "twice"},
        {URL TEN "%00" TEN, "shorter"},
        {URL TEN "&digits=5", "'digits'"},
        {URL TEN "&period=0", "'period'"},
        {URL TEN "&algorithm=MD5", "'algorithm'"},
        {URL TEN "&encoder=steam", "'encoder'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        cr_assert_eq(totp_parse(cases[i][0], &(struct totp){0}, &err), -1, "%s", cases[i][0]);
        cr_expect(strstr(err.text, cases[i][1]) && !strstr(err.text, "GEZD"), "%s", err.text);
    }
}
