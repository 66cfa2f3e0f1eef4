"""Triton as PyTriton ships it, which has only the Python backend. The model is $MODEL.

usage: python peer_triton.py PORT
"""

import os
import sys

import numpy as np
import onnxruntime
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
(source,) = session.get_inputs()
(result,) = session.get_outputs()


def infer(requests):
    return [{"y": session.run(None, {source.name: r[source.name]})[0]} for r in requests]


config = TritonConfig(
    http_address="127.0.0.1", http_port=int(sys.argv[1]), allow_grpc=False, allow_metrics=False
)
with Triton(config=config) as triton:
    # Batches spread the cost of the passage from the server to Python.
    triton.bind(
        model_name="model",
        infer_func=infer,
        inputs=[Tensor(name=source.name, dtype=np.float32, shape=tuple(source.shape[1:]))],
        outputs=[Tensor(name="y", dtype=np.float32, shape=tuple(result.shape[1:]))],
        config=ModelConfig(max_batch_size=64),
    )
    triton.serve()
