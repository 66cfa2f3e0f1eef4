#include "parsers/common/textproto.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/base/code_points.h"

enum {
    MAX_DEPTH = 100,
    END = -1,
};

typedef struct {
    tern_region *region;
    const char *at;
    const char *end;
    int line;
    tern_error *err;
} reader;

static int peek(const reader *r)
{
    return r->at < r->end ? (unsigned char)*r->at : END;
}

static bool is_one_of(int c, const char *set)
{
    return c > 0 && strchr(set, c);
}

static bool is_word_char(int c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           is_one_of(c, "_.+-");
}

/* Passes white space and comments, and returns the character behind them. */
static int next_char(reader *r)
{
    for (bool comment = false; r->at < r->end; r->at++) {
        if (*r->at == '\n' || *r->at == '\r') {
            const bool ends_line = *r->at == '\n' || r->at + 1 == r->end || r->at[1] != '\n';

            r->line += ends_line && r->line < INT32_MAX;
            comment = false;
        } else if (*r->at == '#') {
            comment = true;
        } else if (!comment && !is_one_of(peek(r), " \t\v\f")) {
            break;
        }
    }
    return peek(r);
}

static bool accept(reader *r, int c)
{
    if (next_char(r) != c)
        return false;
    r->at++;
    return true;
}

static tern_status fail_expected(const reader *r, const char *wanted)
{
    const int c = peek(r);

    if (c == END)
        return tern_fail(r->err, TERN_INVALID, "expected %s, but the text ends", wanted);
    if (c < ' ' || c > '~')
        return tern_fail(r->err, TERN_INVALID, "expected %s, found the byte 0x%02x", wanted, c);
    return tern_fail(r->err, TERN_INVALID, "expected %s, found '%c'", wanted, c);
}

static tern_status read_word(reader *r, const char *wanted, const char **text, size_t *length)
{
    if (!is_word_char(next_char(r)))
        return fail_expected(r, wanted);

    const char *start = r->at;
    while (is_word_char(peek(r)))
        r->at++;
    *length = (size_t)(r->at - start);
    *text = tern_region_text(r->region, start, *length);
    return *text ? TERN_OK : tern_no_memory(r->err);
}

/* Reads up to `most` digits and returns how many there were. */
static int read_digits(reader *r, int base, int most, uint32_t *number)
{
    static const char digits[] = "0123456789abcdef";
    int count = 0;

    for (*number = 0; count < most; count++, r->at++) {
        const int c = is_one_of(peek(r), "ABCDEF") ? peek(r) - 'A' + 'a' : peek(r);

        if (!is_one_of(c, digits) || strchr(digits, c) - digits >= base)
            break;
        *number = *number * (uint32_t)base + (uint32_t)(strchr(digits, c) - digits);
    }
    return count;
}

/* Both count the byte, and store it unless `out` is NULL. */
static void put_byte(char *out, size_t *length, uint32_t byte)
{
    if (out)
        out[*length] = (char)byte;
    ++*length;
}

static void put_utf8(char *out, size_t *length, uint32_t code)
{
    char bytes[4];
    const size_t count = tern_utf8_encode(code, bytes);

    for (size_t i = 0; i < count; i++)
        put_byte(out, length, (unsigned char)bytes[i]);
}

/* What follows a backslash. */
static tern_status read_escape(reader *r, char *out, size_t *length)
{
    static const char letters[] = "abfnrtv?\\'\"";
    static const char meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    const int c = peek(r);
    uint32_t code;

    if (read_digits(r, 8, 3, &code)) {
        put_byte(out, length, code);
    } else if (is_one_of(c, letters)) {
        r->at++;
        put_byte(out, length, (uint32_t)meanings[strchr(letters, c) - letters]);
    } else if (is_one_of(c, "xX")) {
        r->at++;
        if (!read_digits(r, 16, 2, &code))
            return fail_expected(r, "a hexadecimal digit after \\x");
        put_byte(out, length, code);
    } else if (is_one_of(c, "uU")) {
        const int digits = c == 'u' ? 4 : 8;

        r->at++;
        if (read_digits(r, 16, digits, &code) != digits || code > 0x10ffff)
            return tern_fail(r->err, TERN_INVALID, "\\%c needs a code point of %d digits", c,
                             digits);
        put_utf8(out, length, code);
    } else {
        return fail_expected(r, "an escape such as \\n or \\\\ after the backslash");
    }
    return TERN_OK;
}

static tern_status read_pieces(reader *r, char *out, size_t *length)
{
    *length = 0;
    while (is_one_of(next_char(r), "\"'")) {
        const int quote = (unsigned char)*r->at++;

        while (peek(r) != quote) {
            if (peek(r) == END || peek(r) == '\n')
                return tern_fail(r->err, TERN_INVALID, "a string has no closing %c", quote);
            if (*r->at++ == '\\')
                TERN_TRY(read_escape(r, out, length));
            else
                put_byte(out, length, (unsigned char)r->at[-1]);
        }
        r->at++;
    }
    return TERN_OK;
}

static tern_status read_string(reader *r, tern_text_field *field)
{
    const reader start = *r;

    TERN_TRY(read_pieces(r, NULL, &field->length));

    char *text = tern_region_alloc(r->region, field->length + 1, 1);
    if (!text)
        return tern_no_memory(r->err);
    field->text = text;
    *r = start;
    return read_pieces(r, text, &field->length);
}

static tern_status read_fields(reader *r, tern_text_field *message, int closer, int depth);

/* Appends one element to the list that ends at **tail. Only a message may go without a colon. */
static tern_status read_value(reader *r, const char *name, bool colon, tern_text_field ***tail,
                              int depth)
{
    const int c = next_char(r);
    tern_text_field *field = tern_region_alloc(r->region, 1, sizeof *field);

    if (!field)
        return tern_no_memory(r->err);
    *field = (tern_text_field){.name = name, .line = r->line, .text = ""};
    **tail = field;
    *tail = &field->next;

    if (c == '{' || c == '<') {
        r->at++;
        field->kind = TERN_TEXT_MESSAGE;
        return read_fields(r, field, c == '{' ? '}' : '>', depth + 1);
    }
    if (!colon)
        return fail_expected(r, "':' or '{' after a field name");
    if (is_one_of(c, "\"'")) {
        field->kind = TERN_TEXT_STRING;
        return read_string(r, field);
    }
    field->kind = TERN_TEXT_WORD;
    return read_word(r, "a value", &field->text, &field->length);
}

static tern_status read_field(reader *r, tern_text_field ***tail, int depth)
{
    const char *name;
    size_t length;

    TERN_TRY(read_word(r, "a field name", &name, &length));

    const bool colon = accept(r, ':');
    if (!accept(r, '['))
        return read_value(r, name, colon, tail, depth);
    while (!accept(r, ']')) {
        TERN_TRY(read_value(r, name, colon, tail, depth));
        if (!accept(r, ',') && peek(r) != ']')
            return fail_expected(r, "',' or ']'");
    }
    return TERN_OK;
}

static tern_status read_fields(reader *r, tern_text_field *message, int closer, int depth)
{
    tern_text_field **tail = &message->fields;

    if (depth > MAX_DEPTH)
        return tern_fail(r->err, TERN_INVALID, "messages nest more than %d deep", MAX_DEPTH);
    while (next_char(r) != closer) {
        if (peek(r) == END)
            return tern_fail(r->err, TERN_INVALID, "'%s' of line %d has no closing '%c'",
                             message->name, message->line, closer);
        TERN_TRY(read_field(r, &tail, depth));
        if (!accept(r, ','))
            accept(r, ';');
    }
    r->at += closer != END;
    return TERN_OK;
}

tern_status tern_text_parse(tern_region *region, const char *text, size_t length,
                            tern_text_field **root, tern_error *err)
{
    reader r = {.region = region, .at = text, .end = text + length, .line = 1, .err = err};
    tern_text_field *message = tern_region_alloc(region, 1, sizeof *message);

    if (!message)
        return tern_no_memory(err);
    if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return tern_fail(err, TERN_INVALID, "line 1: the text is UTF-16; save it as UTF-8");
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        r.at += 3;
    *message = (tern_text_field){.name = "", .line = 1, .kind = TERN_TEXT_MESSAGE, .text = ""};

    const tern_status status = read_fields(&r, message, END, 0);
    if (status != TERN_OK)
        return tern_wrap(err, status, "line %d", r.line);
    *root = message;
    return TERN_OK;
}

const tern_text_field *tern_text_find(const tern_text_field *message, const char *name)
{
    for (const tern_text_field *field = message ? message->fields : NULL; field;
         field = field->next) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

static tern_status fail_value(const tern_text_field *field, const char *wanted, tern_error *err)
{
    const char *quote = field->kind == TERN_TEXT_STRING ? "\"" : "";

    return tern_fail(err, TERN_INVALID, "line %d: '%s' must be %s, not %s%.60s%s", field->line,
                     field->name, wanted, quote,
                     field->kind == TERN_TEXT_MESSAGE ? "a message" : field->text, quote);
}

tern_status tern_text_int(const tern_text_field *field, int64_t *out, tern_error *err)
{
    char *end;

    errno = 0;
    const long long number = strtoll(field->text, &end, 0);
    if (field->kind != TERN_TEXT_WORD || *end)
        return fail_value(field, "a whole number", err);
    if (errno == ERANGE)
        return fail_value(field, "a whole number of at most 64 bits", err);
    *out = number;
    return TERN_OK;
}

tern_status tern_text_float(const tern_text_field *field, double *out, tern_error *err)
{
    /* An embedder's locale may spell the decimal point as a comma. */
    const locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    char *end;

    if (!plain)
        return tern_no_memory(err);

    const double number = strtod_l(field->text, &end, plain);
    freelocale(plain);
    if (field->kind != TERN_TEXT_WORD || end == field->text || (*end && strcasecmp(end, "f") != 0))
        return fail_value(field, "a number", err);
    *out = number;
    return TERN_OK;
}

tern_status tern_text_bool(const tern_text_field *field, bool *out, tern_error *err)
{
    static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};

    for (size_t i = 0; field->kind == TERN_TEXT_WORD && i < TERN_COUNT_OF(spellings); i++) {
        if (strcmp(field->text, spellings[i]) == 0) {
            *out = i % 2;
            return TERN_OK;
        }
    }
    return fail_value(field, "true or false", err);
}
