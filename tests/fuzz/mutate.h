/* Mutations that keep a file's framing whole. libFuzzer's own insert and remove bytes, which nearly
 * always breaks an offset or a length, so that the parser refuses the input at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* libFuzzer calls the first if a target defines it, and provides the second. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* Changes one number in place. */
void fuzz_mutate_flatbuffer(uint8_t *data, size_t size, unsigned *seed);
/* Changes, drops or repeats one field, and mends the lengths around it. Returns the new size. */
size_t fuzz_mutate_protobuf(uint8_t *data, size_t size, size_t capacity, unsigned *seed);
