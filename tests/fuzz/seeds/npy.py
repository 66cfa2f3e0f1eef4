import io

import numpy as np


def seeds():
    for dtype in ("<f4", ">i8", "?", "<c8", "V2"):
        for order in "CF":
            file = io.BytesIO()
            np.save(file, np.zeros((2, 3), dtype, order))
            yield f"{np.dtype(dtype).name}-{order}.npy", file.getvalue()
