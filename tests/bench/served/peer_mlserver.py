"""An MLServer runtime for ONNX Runtime. The model is $MODEL."""

import os

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class OnnxModel(MLModel):
    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
        return True

    async def predict(self, payload):
        inputs = {tensor.name: NumpyCodec.decode_input(tensor) for tensor in payload.inputs}
        (output,) = self.session.run(None, inputs)
        outputs = [NumpyCodec.encode_output("y", output)]
        return InferenceResponse(model_name=self.name, outputs=outputs)
