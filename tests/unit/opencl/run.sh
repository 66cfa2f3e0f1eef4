#!/bin/sh
# usage: run.sh TERN MODEL TEST
# Runs a test program on the opencl backend, or tells Meson that it is skipped.
# Otherwise PoCL compiles each kernel a second time.
export POCL_WORK_GROUP_SPECIALIZATION=0
if "$1" inspect "$2" --backends opencl,ref 2>&1 | grep "backend 'opencl'"; then
    exit 77
fi
# One process, so that its programs are compiled once.
TERN_TEST_BACKEND=opencl CK_FORK=no exec "$3"
