/* Opens a body as JSON, or says what it is instead. */
#include "api/http/rest.h"
#include "api/media/image/file.h"

static const struct {
    const char *start;
    const char *what;
} known[] = {
    {"\x93NUMPY", "a NumPy file"},
    {"PK\3\4", "a zip archive"},
    {"%PDF", "a PDF file"},
    {"RIFF", "a WAV or AVI file"},
    {"ID3", "an MP3 file"},
    {"OggS", "an Ogg file"},
    {"fLaC", "a FLAC file"},
    {"<", "XML or HTML"},
    {"--", "a multipart form, as curl's -F sends"},
    {"data:", "a data: URL"},
    {"/9j/", "a JPEG image in base64"},
    {"iVBORw0K", "a PNG image in base64"},
    {"http://", "an address, which Tern does not fetch"},
    {"https://", "an address, which Tern does not fetch"},
    {"@", "a file's name, as curl's --data-raw sends it"},
};

static bool is_binary(const char *text, size_t bytes)
{
    for (size_t i = 0; i < bytes && i < 32; i++) {
        if ((unsigned char)text[i] < '\t')
            return true;
    }
    return false;
}

static size_t word_length(const char *text)
{
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-/");
}

bool tern_rest_starts_with_field(const char *text)
{
    const size_t word = word_length(text);

    return word > 0 && text[word] == '=';
}

/* NULL if it may be JSON. */
static const char *describe(const char *text, size_t bytes)
{
    const size_t word = word_length(text);

    for (size_t i = 0; i < TERN_COUNT_OF(known); i++) {
        if (strncmp(text, known[i].start, strlen(known[i].start)) == 0)
            return known[i].what;
    }
    if (tern_rest_starts_with_field(text))
        return "a URL-encoded form";
    if (word > 0 && text[word] == '.' && text[word + 1] >= 'A' && !strpbrk(text, " \n"))
        return "a file's name, which lacks the @ that makes curl send the file";
    return is_binary(text, bytes) ? "binary data" : NULL;
}

tern_status tern_rest_open_text(const tern_call *call, const char *text, size_t bytes,
                                tern_json *json, tern_error *err)
{
    TERN_TRY(tern_json_open(json, text, bytes, err));
    json->max_depth = (int)call->api->settings.max_json_depth;
    if (*tern_json_skip_space(json->at) == '{')
        return TERN_OK;

    const char *format = tern_image_format_name(text, bytes);
    if (format)
        return tern_fail(err, TERN_INVALID,
                         "the body is a %s image, but this route takes JSON; send the file to "
                         "/v1/models/NAME:predict",
                         format);

    const char *what = describe(text, bytes);
    return what ? tern_fail(err, TERN_INVALID, "the body is not JSON but %s", what) : TERN_OK;
}
