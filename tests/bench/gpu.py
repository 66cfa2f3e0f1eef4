"""Times the opencl backend beside PyTorch with cuDNN and CUDA graphs, on an NVIDIA GPU.

    python tests/bench/gpu.py [--library build/libtern.so]      (needs torch, torchvision, onnx)

Everything is float32 with TF32 off, and is the median of single runs by the host's clock. Tern
goes from an array in host memory to another. PyTorch is timed the same way, and also with its
tensors already on the device. It gets the better of its two memory layouts, and of copying the
input directly or through pinned memory.
"""

import argparse
import copy
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch.fx.experimental.optimization import fuse
from yard.libtern import Tern

MODELS = {"MobileNetV2": "mobilenet_v2", "ResNet-50": "resnet50"}
BATCHES = (1, 32)
SECONDS = 0.5


def median_ms(run):
    for _ in range(10):
        run()
    times = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def images(batch):
    return torch.randn(batch, 3, 224, 224, generator=torch.Generator().manual_seed(batch))


def make_model(name, path):
    """Seeded weights, with batch-norm statistics under which the signal neither dies nor grows."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name).train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.6, 1.0)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.6)
    model(images(4))
    axes = {"input": {0: "batch"}}
    torch.onnx.export(
        model.eval(), (images(1),), path, input_names=["input"], dynamic_axes=axes, dynamo=False
    )
    return model


def time_graph(model, pixels, layout):
    """The time from host to host, the time on the device, and the result."""
    model = copy.deepcopy(model).to("cuda", memory_format=layout)
    on_device = pixels.cuda()
    for _ in range(3):
        model(on_device.contiguous(memory_format=layout))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = model(on_device.contiguous(memory_format=layout))
    on_host = result.cpu()
    pinned = pixels.pin_memory()

    def resident():
        graph.replay()
        torch.cuda.synchronize()

    def from_host(source):
        on_device.copy_(source, non_blocking=True)
        graph.replay()
        on_host.copy_(result)

    direct = median_ms(lambda: from_host(pixels))
    staged = median_ms(lambda: from_host(pinned.copy_(pixels)))
    return min(direct, staged), median_ms(resident), on_host.numpy()


def time_pytorch(model, pixels):
    layouts = (torch.contiguous_format, torch.channels_last)
    whole, resident, results = zip(*(time_graph(model, pixels, x) for x in layouts), strict=True)
    return f"{min(whole):.2f} ({min(resident):.2f})", results[0]


def measure(title, model, tern, batch):
    pixels = images(batch)
    run, outputs = tern.bind([pixels.numpy()])
    own = median_ms(run)
    plain, wanted = time_pytorch(model, pixels)
    folded, _ = time_pytorch(fuse(model), pixels)
    error = np.abs(outputs()[0] - wanted).max() / np.abs(wanted).max()
    print(f"| {title} | {batch} | {own:.2f} | {plain} | {folded} | {error:.0e} |", flush=True)
    assert error < 1e-3, "the results differ"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--library", default=Path(__file__).parents[2] / "build" / "libtern.so")
    library = parser.parse_args().library
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print("Milliseconds from host to host (and with the tensors on the device)")
    print("| Model | Batch | Tern | PyTorch | PyTorch, batch norm folded | Difference |")
    with tempfile.TemporaryDirectory() as folder:
        for title, name in MODELS.items():
            path = Path(folder, f"{name}.onnx")
            model = make_model(name, path)
            tern = Tern(path, 0, library, {"backends": "opencl"})
            for batch in BATCHES:
                measure(title, model, tern, batch)
            tern.close()


if __name__ == "__main__":
    main()
