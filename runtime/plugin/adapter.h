/* A plug-in, as a backend like any other. */
#pragma once

#include "runtime/plan/backend.h"

typedef struct tern_adapter {
    tern_backend backend; /* First, so that a device's backend is its adapter. */
    tern_tensor_factory factory;
    const tern_plugin *plugin;
    void *library;
    struct tern_adapter *next;
} tern_adapter;

/* Fails, saying what is wrong, unless the plug-in is complete and of a version that Tern knows. */
TERN_MUST_USE tern_status tern_adapter_init(tern_adapter *adapter, const tern_plugin *plugin,
                                            tern_error *err);
