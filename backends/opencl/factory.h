/* The device's memory and queues, as the core's tensor factory. */
#pragma once

#include "backends/opencl/device.h"
#include "backends/opencl/staging.h"
#include "runtime/plan/backend.h"

/* What a handle's `memory` points to. */
typedef struct {
    cl_mem buffer;
    uint64_t serial; /* Never 0, and unlike an address never used again. */
    void *host;      /* The memory that it was imported from, or NULL. */
} tern_cl_memory;

/* Where a kernel reports the first bad index that it meets. gather.cl has its twin. */
typedef struct {
    cl_long index;
    cl_int axis;
    cl_int length; /* 0 while there is none. */
} tern_cl_fault;

typedef struct {
    tern_cl_device *device;
    cl_command_queue commands;
    tern_cl_staging staging;
    tern_cl_memory *fault;
    bool may_have_fault;
    void (*done)(void *user);
    void *user;
} tern_cl_queue;

extern const tern_tensor_factory tern_cl_factory;

TERN_MUST_USE tern_status tern_cl_memory_create(tern_cl_device *device, size_t bytes,
                                                tern_cl_memory **out, tern_error *err);
void tern_cl_memory_destroy(tern_cl_device *device, tern_cl_memory *memory);
TERN_MUST_USE tern_status tern_cl_queue_create(tern_cl_device *device, tern_cl_queue **out,
                                               tern_error *err);
void tern_cl_queue_destroy(tern_cl_queue *queue);
