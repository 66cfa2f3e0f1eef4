/* Tern's C API: load a model and run it, from any number of threads. <tern/builder.h> builds a
 * network in code instead.
 *
 * Pointers are borrowed for the length of the call unless a comment says otherwise. Every
 * `destroy` accepts NULL. Every `err` may be NULL. Enums only ever gain values at their end. */
#ifndef TERN_TERN_H
#define TERN_TERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TERN_API __attribute__((visibility("default")))
#define TERN_MUST_USE __attribute__((warn_unused_result))

/* Of this header, for `#if`. tern_version gives the library's, as in "1.2.3". */
#define TERN_VERSION_MAJOR 0
#define TERN_VERSION_MINOR 2
#define TERN_VERSION_PATCH 0

TERN_API const char *tern_version(void);

/* Errors */

typedef enum {
    TERN_OK,
    TERN_INVALID,     /* An argument, input or setting is wrong. */
    TERN_BAD_MODEL,   /* The model is damaged or contradicts itself. */
    TERN_UNSUPPORTED, /* Well formed, but Tern cannot do it. */
    TERN_NOT_FOUND,
    TERN_LIMIT, /* A limit was passed; the message names its setting. */
    TERN_NO_MEMORY,
    TERN_BUSY, /* Not now; trying again may work. */
    TERN_CANCELLED,
    TERN_DEADLINE,
    TERN_DENIED,
    TERN_FAILED /* The system or a device failed. */
} tern_status;

/* As it is spelled above, such as "TERN_BAD_MODEL". */
TERN_API const char *tern_status_name(tern_status status);

/* The caller's storage, so that failing never allocates. */
typedef struct {
    char text[1024];
} tern_error;

/* Tensors. Dense, row-major. One thread at a time may change a tensor. */

typedef enum {
    TERN_FLOAT32,
    TERN_FLOAT16,
    TERN_BFLOAT16,
    TERN_FLOAT64,
    TERN_INT8,
    TERN_UINT8,
    TERN_INT16,
    TERN_UINT16,
    TERN_INT32,
    TERN_UINT32,
    TERN_INT64,
    TERN_UINT64,
    TERN_BOOL,
    TERN_COMPLEX64,
    TERN_STRING /* Any bytes, of any length. */
} tern_dtype;

#define TERN_MAX_RANK 8

TERN_API size_t tern_dtype_size(tern_dtype dtype);
/* NumPy's spelling, such as "float32". */
TERN_API const char *tern_dtype_name(tern_dtype dtype);

typedef struct tern_tensor tern_tensor;

/* A tensor with memory of its own: uninitialised numbers, or empty strings. */
TERN_API TERN_MUST_USE tern_status tern_tensor_create(tern_dtype dtype, int rank,
                                                      const int64_t *dims, tern_tensor **out,
                                                      tern_error *err);
/* A tensor over `capacity` bytes of the caller's memory, which must outlive it. Runs use the
 * memory in place if it is aligned to the element size, and copy otherwise. Not for strings. */
TERN_API TERN_MUST_USE tern_status tern_tensor_import(tern_dtype dtype, int rank,
                                                      const int64_t *dims, void *data,
                                                      size_t capacity, tern_tensor **out,
                                                      tern_error *err);
TERN_API void tern_tensor_destroy(tern_tensor *tensor);
TERN_API tern_dtype tern_tensor_dtype(const tern_tensor *tensor);
TERN_API int tern_tensor_rank(const tern_tensor *tensor);
TERN_API const int64_t *tern_tensor_dims(const tern_tensor *tensor);
/* NULL for strings. */
TERN_API void *tern_tensor_data(const tern_tensor *tensor);
/* For strings, their lengths and 8 bytes for each. */
TERN_API size_t tern_tensor_bytes(const tern_tensor *tensor);
/* Copies a string to element `index`, in row-major order. The memory of the one that it replaces is
 * freed with the tensor. */
TERN_API TERN_MUST_USE tern_status tern_tensor_set_string(tern_tensor *tensor, int64_t index,
                                                          const void *data, size_t bytes,
                                                          tern_error *err);
/* NULL if there is no such string. It is followed by a 0 byte that `*bytes` does not count, and
 * lasts until the tensor is destroyed or takes a run's result. `bytes` may be NULL. */
TERN_API const char *tern_tensor_string(const tern_tensor *tensor, int64_t index, size_t *bytes);

/* Options, by name and as text; docs/c-api.md lists them. */

typedef struct tern_options tern_options;

/* All defaults. NULL when out of memory. */
TERN_API tern_options *tern_options_create(void);
TERN_API TERN_MUST_USE tern_status tern_options_set(tern_options *options, const char *name,
                                                    const char *value, tern_error *err);
TERN_API void tern_options_destroy(tern_options *options);

/* The runtime: the threads and backends that networks share. Thread-safe. */

typedef struct tern_runtime tern_runtime;

/* `options` may be NULL. They also become the defaults of the networks loaded. */
TERN_API TERN_MUST_USE tern_status tern_runtime_create(const tern_options *options,
                                                       tern_runtime **out, tern_error *err);
/* Why a plug-in was skipped; NULL past the last. Lives as long as the runtime. */
TERN_API const char *tern_runtime_warning(const tern_runtime *runtime, int index);
/* Destroy its networks first. */
TERN_API void tern_runtime_destroy(tern_runtime *runtime);

/* Networks: loaded models. Thread-safe. */

typedef struct tern_network tern_network;
/* One way to call a network, with its inputs and outputs. Lives as long as the network. */
typedef struct tern_signature tern_signature;
/* One input or output. Lives as long as the network. */
typedef struct tern_binding tern_binding;

/* The format is recognised by content. `path` may also be a folder with a model.onnx or the like.
 * Neither the files nor `bytes` are needed afterwards. NULL `options` means the runtime's. */
TERN_API TERN_MUST_USE tern_status tern_network_load_file(tern_runtime *runtime, const char *path,
                                                          const tern_options *options,
                                                          tern_network **out, tern_error *err);
TERN_API TERN_MUST_USE tern_status tern_network_load_memory(tern_runtime *runtime,
                                                            const void *bytes, size_t size,
                                                            const tern_options *options,
                                                            tern_network **out, tern_error *err);
/* Destroy its jobs first. */
TERN_API void tern_network_destroy(tern_network *network);

/* What the model's file says about itself. All results live as long as the network. */

/* The keys of ONNX's metadata_props or TFLite's metadata, in the file's order; NULL past the last.
 * The files that are packed into a TFLite model are the zip archive "associated_files.zip". */
TERN_API const char *tern_network_metadata_key(const tern_network *network, int index);
/* NULL if there is no such key. The value is followed by a 0 byte that `*bytes` does not count, so
 * text can be used as it is. `bytes` may be NULL. */
TERN_API const char *tern_network_metadata(const tern_network *network, const char *key,
                                           size_t *bytes);
/* The names of the classes that a TFLite model embeds, or that the metadata "names" lists as
 * Ultralytics writes it. NULL past the last. */
TERN_API int tern_network_label_count(const tern_network *network);
TERN_API const char *tern_network_label(const tern_network *network, int index);

/* Signature 0 is the default. NULL past the last. */
TERN_API tern_signature *tern_network_signature(tern_network *network, int index);
TERN_API const char *tern_signature_name(const tern_signature *signature);
TERN_API int tern_signature_input_count(const tern_signature *signature);
TERN_API int tern_signature_output_count(const tern_signature *signature);
TERN_API const tern_binding *tern_signature_input(const tern_signature *signature, int index);
TERN_API const tern_binding *tern_signature_output(const tern_signature *signature, int index);
/* The inputs that have a default in the model, and are not among those above; NULL past the last.
 * See tern_job_override. */
TERN_API const tern_binding *tern_signature_override(const tern_signature *signature, int index);
/* The index for a signature name, a tensor name or that name cut at its colon; or -1. */
TERN_API int tern_signature_find_input(const tern_signature *signature, const char *name);
TERN_API int tern_signature_find_output(const tern_signature *signature, const char *name);

TERN_API const char *tern_binding_name(const tern_binding *binding);
TERN_API tern_dtype tern_binding_dtype(const tern_binding *binding);
/* -1 if the model leaves the rank open. */
TERN_API int tern_binding_rank(const tern_binding *binding);
/* -1 marks a dimension that may vary. */
TERN_API const int64_t *tern_binding_dims(const tern_binding *binding);
/* What the model calls a dimension, such as "batch"; NULL if nothing. */
TERN_API const char *tern_binding_dim_name(const tern_binding *binding, int axis);
/* True if quantised: real value = scale * (stored value - zero_point). */
TERN_API bool tern_binding_quantisation(const tern_binding *binding, float *scale,
                                        int32_t *zero_point);

/* Running.
 *
 * `inputs` and `outputs` follow the signature's order. A NULL output is replaced by a new tensor,
 * which the caller owns, also if the run fails. An output that is given takes the result's type and
 * shape: its own memory grows to fit, and imported memory must be large enough. Outputs may not
 * overlap inputs or each other. */

/* Runs on the calling thread, helped by the runtime's idle ones. */
TERN_API TERN_MUST_USE tern_status tern_run(tern_signature *signature, tern_tensor *const *inputs,
                                            tern_tensor **outputs, tern_error *err);
/* The same, but fails unless the arrays have the signature's lengths. `wanted`, if not NULL, has an
 * entry for each output: those with false are left as they are, and the steps that only they need
 * are skipped. */
TERN_API TERN_MUST_USE tern_status tern_run_checked(tern_signature *signature,
                                                    tern_tensor *const *inputs, int n_inputs,
                                                    tern_tensor **outputs, const bool *wanted,
                                                    int n_outputs, tern_error *err);

/* A reusable run that can be asynchronous, have a deadline and be cancelled. */
typedef struct tern_job tern_job;
/* Called once, on one of the runtime's threads. It may restart or destroy the job. */
typedef void (*tern_job_done)(void *user, tern_status status, const tern_error *err);

/* NULL when out of memory. */
TERN_API tern_job *tern_job_create(tern_signature *signature);
/* Not while it runs. */
TERN_API void tern_job_destroy(tern_job *job);
/* Each later run fails with TERN_DEADLINE once it has taken this long. 0 means never. */
TERN_API void tern_job_set_timeout(tern_job *job, int64_t timeout_us);
/* Each later run gives only these outputs, as in tern_run_checked. NULL means all again. */
TERN_API TERN_MUST_USE tern_status tern_job_choose_outputs(tern_job *job, const bool *wanted,
                                                           int n_outputs, tern_error *err);
/* Each later run takes these in place of the model's defaults: one tensor, or NULL, for each
 * tern_signature_override. They are borrowed until the next call. NULL means none again. */
TERN_API void tern_job_override(tern_job *job, tern_tensor *const *tensors);
TERN_API TERN_MUST_USE tern_status tern_job_run(tern_job *job, tern_tensor *const *inputs,
                                                tern_tensor **outputs, tern_error *err);
/* Returns at once. The arrays and their tensors are borrowed until `done` is called. */
TERN_API void tern_job_start(tern_job *job, tern_tensor *const *inputs, tern_tensor **outputs,
                             tern_job_done done, void *user);
/* From any thread: the run in progress ends soon, with TERN_CANCELLED. */
TERN_API void tern_job_cancel(tern_job *job);
/* Whether the last run copied an input or output instead of using its memory in place. */
TERN_API bool tern_job_copied_input(const tern_job *job, int index);
TERN_API bool tern_job_copied_output(const tern_job *job, int index);

/* State: tensors that pass from one run to the next, such as a recurrent model's. One thread at a
 * time may use a state. */

typedef struct tern_state tern_state;

/* What a run gives as `output` is the next run's `input`. Both are indices in the signature. */
typedef struct {
    int output;
    int input;
} tern_state_pair;

/* Keeps a tensor for each pair, and a TFLite model's variables. The tensors start as zeros of the
 * input's shape, with 1 for a dimension that may vary. Destroy it before its network. */
TERN_API TERN_MUST_USE tern_status tern_state_create(tern_signature *signature,
                                                     const tern_state_pair *pairs, int n_pairs,
                                                     tern_state **out, tern_error *err);
TERN_API void tern_state_destroy(tern_state *state);
/* What the next run will get for a pair; NULL past the last. Valid until the state changes. */
TERN_API const tern_tensor *tern_state_get(const tern_state *state, int pair);
/* Replaces that by a copy of `tensor`. */
TERN_API TERN_MUST_USE tern_status tern_state_set(tern_state *state, int pair,
                                                  const tern_tensor *tensor, tern_error *err);
/* As tern_run, on the state's signature. The paired entries of `inputs` and `outputs` are ignored.
 * A run that fails leaves the state as it was. */
TERN_API TERN_MUST_USE tern_status tern_state_run(tern_state *state, tern_tensor *const *inputs,
                                                  tern_tensor **outputs, tern_error *err);
/* Each later run is like tern_state_run, and borrows the state. NULL means none again. */
TERN_API TERN_MUST_USE tern_status tern_job_set_state(tern_job *job, tern_state *state,
                                                      tern_error *err);

#ifdef __cplusplus
}
#endif

#endif
