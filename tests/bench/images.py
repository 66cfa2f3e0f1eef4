"""Times a 1920x1080 JPEG on its way to a 224x224 float tensor, in Tern and in Pillow with NumPy.

Tern's time is a whole request over loopback, to a model that only averages the tensor.
Usage: images.py [PHOTO]
"""

import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import helper
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from e2e import models, photos
from e2e.server import Server

ROUNDS = 60
TARGET = 2


def with_pillow(file):
    image = Image.open(io.BytesIO(file)).convert("RGB")
    pixels = np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR), np.float32)
    return (pixels - 127.5) / 127.5


def with_tern(connection, file):
    connection.request("POST", "/v1/models/mean:predict", file)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return response.read()


def milliseconds(action, *args):
    start = time.perf_counter()
    action(*args)
    return (time.perf_counter() - start) * 1000


def main():
    photo = Image.open(sys.argv[1]).convert("RGB") if sys.argv[1:] else photos.scene(960, 540)
    file = photos.save(photo.resize((1920, 1080), Image.Resampling.LANCZOS), "JPEG", quality=85)
    model = models.build(
        [helper.make_node("ReduceMean", ["x"], ["y"], axes=[1, 2, 3], keepdims=0)],
        {"x": (models.FLOAT, (1, 224, 224, 3))},
        {"y": (models.FLOAT, (1,))},
    )
    with tempfile.TemporaryDirectory() as folder:
        models.install(Path(folder) / "mean", model)
        with Server(folder, "--threads", 1, "--image=-1..1") as server:
            connection = server.connect()
            rounds = [
                (milliseconds(with_tern, connection, file), milliseconds(with_pillow, file))
                for _ in range(ROUNDS)
            ]
            connection.close()
    tern, pillow = np.min(rounds, axis=0)
    print(f"{len(file) // 1000} KB, best of {ROUNDS}: Tern {tern:.2f} ms, Pillow {pillow:.2f} ms")
    print(f"{pillow / tern:.2f} times as fast; the target is {TARGET}")
    return int(pillow / tern < TARGET)


if __name__ == "__main__":
    sys.exit(main())
