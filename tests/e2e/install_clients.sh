#!/usr/bin/env bash
# Installs the clients that tests/requirements.txt cannot name, under $TERN_CACHE/tools. The tests
# that need one are skipped while it is absent.
set -euo pipefail
cache=${TERN_CACHE:-$HOME/.cache/tern-dev}
tools=$cache/tools
python=$cache/venv/bin/python
tensorflow=2.21.0
mkdir -p "$tools/bin"

install_apart() {
    "$python" -m pip install -q --no-deps --upgrade --target "$tools/$1" "$2"
}

if [[ ! -x $tools/bin/grpcurl ]] && command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$tools/conda" -c conda-forge grpcurl
    ln -sf ../conda/bin/grpcurl "$tools/bin/grpcurl"
fi

# TensorFlow Serving's stubs need only the protobuf modules of TensorFlow, so only those are kept.
if [[ ! -d $tools/python/tensorflow_serving ]]; then
    wheels=$(mktemp -d)
    "$python" -m pip download -q --no-deps -d "$wheels" "tensorflow-cpu==$tensorflow"
    unzip -q -o "$wheels"/*.whl '*_pb2.py' -d "$tools/python"
    rm -r "$wheels"
    install_apart python "tensorflow-serving-api==$tensorflow"
fi

# The perf-analyzer package needs a newer glibc than Debian 12's. This wheel has an older build,
# which links with CUDA's runtime library but needs no GPU.
if [[ ! -d $tools/triton/nvidia && $(uname -m) == x86_64 ]]; then
    install_apart triton tritonclient==2.50.0
    install_apart triton nvidia-cuda-runtime-cu12
fi
