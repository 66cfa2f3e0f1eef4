"""Made-up image files, and a repository of real image models."""

import io
import shutil
import struct
import zlib

import numpy as np
from PIL import Image
from support import CORPUS, MEDIA

ORIENTATION = 0x112


def scene(width=157, height=101):
    """Waves, a sharp-edged block and a little noise; no two corners look alike."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    pixels = np.stack([220 * x, 220 * y, 110 + 100 * np.sin(9 * x + 5 * y * y)], axis=-1)
    pixels[height // 5 : height // 2, width // 8 : width // 3] = (230, 40, 10)
    pixels += np.random.default_rng(0).uniform(0, 24, pixels.shape)
    return Image.fromarray(pixels.astype(np.uint8))


def save(image, kind, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ORIENTATION] = orientation
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def sideways(image):
    """A JPEG as a phone held upright stores it."""
    return save(image.transpose(Image.Transpose.ROTATE_90), "JPEG", orientation=6, quality=90)


def chunk(data):
    """A PNG chunk, from its type and contents."""
    return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))


def png(width, height, rows, depth=8, interlace=0):
    """An RGB file of kinds that Pillow does not write. `rows` holds each row's bytes."""
    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + data, b"IEND"]))


def install_real_models(folder):
    """A classifier, `mobilenet`, and a detector, `ssd`, each with only its labels.txt."""
    for name, case, labels in [
        ("mobilenet", "mobilenet-v2-int8", "labels-imagenet-1001.txt"),
        ("ssd", "ssd-mobilenet-v1-coco-uint8", "labels-coco-90.txt"),
    ]:
        (folder / name / "1").mkdir(parents=True)
        shutil.copy(CORPUS / case / "model.tflite", folder / name / "1")
        shutil.copyfile(MEDIA / labels, folder / name / "labels.txt")
    return folder
