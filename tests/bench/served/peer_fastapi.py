"""A hand-written model server: FastAPI and ONNX Runtime. The model is $MODEL."""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # There is a process for each core.
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
app = FastAPI()


@app.post("/v2/models/model/infer")
async def infer(request: Request):
    tensor = (await request.json())["inputs"][0]
    array = np.array(tensor["data"], np.float32).reshape(tensor["shape"])
    (output,) = session.run(None, {tensor["name"]: array})
    return JSONResponse({"outputs": [{"shape": output.shape, "data": output.ravel().tolist()}]})
