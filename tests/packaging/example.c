/* Runs a model with one uint8 input of 1x1x28x28, such as the bundled one, on a blank picture. */
#include <stdio.h>

#include <tern/tern.h>

int main(int argc, char **argv)
{
    static uint8_t pixels[28 * 28];
    const int64_t dims[] = {1, 1, 28, 28};
    tern_runtime *runtime = NULL;
    tern_network *network = NULL;
    tern_tensor *input = NULL;
    tern_tensor *output = NULL;
    tern_error err = {"usage: example MODEL"};
    const bool failed =
        argc != 2 || tern_runtime_create(NULL, &runtime, &err) ||
        tern_network_load_file(runtime, argv[1], NULL, &network, &err) ||
        tern_tensor_import(TERN_UINT8, 4, dims, pixels, sizeof pixels, &input, &err) ||
        tern_run(tern_network_signature(network, 0), &input, &output, &err);

    if (failed)
        fprintf(stderr, "%s\n", err.text);
    for (int64_t i = 0; !failed && i < tern_tensor_dims(output)[1]; i++)
        printf("%g\n", ((const float *)tern_tensor_data(output))[i]);
    tern_tensor_destroy(output);
    tern_tensor_destroy(input);
    tern_network_destroy(network);
    tern_runtime_destroy(runtime);
    return failed;
}
