/* PNG, through libspng. Alpha is dropped, and 16-bit samples keep their high byte. */
#include <errno.h>
#include <spng.h>

#include "api/image/file.h"

/* For text and colour profiles, which may be compressed. */
#define MAX_METADATA_BYTES ((size_t)32 << 20)

static tern_status explain(const tern_image_file *file, int code, tern_error *err)
{
    if (code == SPNG_OK)
        return TERN_OK;
    /* libspng reports zlib's lack of memory as damage. */
    if (code == SPNG_EMEM || errno == ENOMEM)
        return tern_no_memory(err);
    if (code == SPNG_IO_EOF)
        return tern_fail(err, TERN_INVALID, "the PNG image is truncated after %zu bytes",
                         file->bytes);
    return tern_fail(err, TERN_INVALID, "the PNG image is damaged: %s", spng_strerror(code));
}

static spng_ctx *open_png(const tern_image_file *file)
{
    errno = 0;

    spng_ctx *png = spng_ctx_new(0);
    if (png) {
        spng_set_chunk_limits(png, MAX_METADATA_BYTES, MAX_METADATA_BYTES);
        spng_set_png_buffer(png, file->data, file->bytes);
    }
    return png;
}

static int read_header(spng_ctx *png, tern_image_file *file)
{
    struct spng_ihdr header;
    struct spng_exif exif;
    int code = spng_get_ihdr(png, &header);

    if (code != SPNG_OK)
        return code;
    file->width = header.width;
    file->height = header.height;
    code = spng_get_exif(png, &exif);
    if (code == SPNG_OK)
        file->orientation = tern_exif_orientation((const uint8_t *)exif.data, exif.length);
    return code == SPNG_ECHUNKAVAIL ? SPNG_OK : code;
}

static tern_status probe(tern_image_file *file, tern_error *err)
{
    spng_ctx *png = open_png(file);
    const int code = png ? read_header(png, file) : SPNG_EMEM;

    spng_ctx_free(png);
    return explain(file, code, err);
}

static tern_status decode(const tern_image_file *file, double max_reduction, tern_picture *out,
                          tern_error *err)
{
    const size_t bytes = (size_t)(3 * file->width * file->height);

    (void)max_reduction;
    out->width = (int)file->width;
    out->height = (int)file->height;
    out->reduction = 1;
    if (!tern_buffer_resize(&out->pixels, bytes))
        return tern_buffer_check(&out->pixels, err);

    spng_ctx *png = open_png(file);
    const int code =
        png ? spng_decode_image(png, out->pixels.data, bytes, SPNG_FMT_RGB8, 0) : SPNG_EMEM;
    spng_ctx_free(png);
    return explain(file, code, err);
}

const tern_image_format tern_png = {.probe = probe, .decode = decode};
