/* In place of libFuzzer: gives a target each file that the arguments, shell patterns, match. */
#include <glob.h>

#include "runtime/base/blob.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/target.h"

/* Only here so that targets with a mutator link. */
// NOLINTNEXTLINE(readability-non-const-parameter)
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity)
{
    (void)data;
    (void)capacity;
    return size;
}

static void replay(const char *path)
{
    tern_blob *blob;
    tern_error err;

    fprintf(stderr, "%s\n", path);
    fuzz_require(tern_blob_read_file(path, INT32_MAX, &blob, &err) == TERN_OK, "it can be read");
    LLVMFuzzerTestOneInput(blob->data, blob->bytes);
    tern_blob_release(blob);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        glob_t found;

        fuzz_require(glob(argv[i], 0, NULL, &found) == 0, "each argument matches a file");
        for (size_t j = 0; j < found.gl_pathc; j++)
            replay(found.gl_pathv[j]);
        globfree(&found);
    }
    return EXIT_SUCCESS;
}
