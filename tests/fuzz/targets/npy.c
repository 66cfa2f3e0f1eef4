/* Parses a .npy file. */
#include "parsers/common/npy.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tern_tensor *tensor;
    tern_error err = {0};

    if (!fuzz_accepted(tern_npy_parse(data, size, &tensor, &err), &err))
        return 0;
    fuzz_require(tern_tensor_bytes(tensor) < size, "the elements come from the file");
    tern_tensor_destroy(tensor);
    return 0;
}
