"""Tern, through its C API."""

import ctypes
from ctypes import POINTER, byref, c_int, c_int64, c_size_t, c_void_p

import numpy as np

# In the order of tern_dtype. NumPy has no bfloat16.
DTYPES = "f4 f2 V2 f8 i1 u1 i2 u2 i4 u4 i8 u8 ? c8".split()  # noqa: SIM905
RESULTS = {
    "tern_options_create": c_void_p,
    "tern_network_signature": c_void_p,
    "tern_signature_input": c_void_p,
    "tern_binding_dims": POINTER(c_int64),
    "tern_tensor_dims": POINTER(c_int64),
    "tern_tensor_data": c_void_p,
    "tern_tensor_bytes": c_size_t,
}


class TernError(Exception):
    pass


class Tern:
    name = "tern"

    def __init__(self, path, threads, library, options):
        self.lib = ctypes.CDLL(str(library))
        for function, result in RESULTS.items():
            getattr(self.lib, function).restype = result
        self.error = ctypes.create_string_buffer(1024)
        self.path = path
        self.runtime = c_void_p()
        self.network = c_void_p()
        self.tensors = []
        settings = c_void_p(self.lib.tern_options_create())
        for key, value in {**options, "threads": threads}.items():
            self.call("tern_options_set", settings, key.encode(), str(value).encode())
        self.call("tern_runtime_create", settings, byref(self.runtime))
        self.lib.tern_options_destroy(settings)
        self.reload()

    def call(self, function, *args):
        if getattr(self.lib, function)(*args, self.error):
            raise TernError(self.error.value.decode(errors="replace"))

    def reload(self):
        """Starts again with no plans."""
        self.lib.tern_network_destroy(self.network)
        self.network = c_void_p()
        self.call(
            "tern_network_load_file", self.runtime, bytes(self.path), None, byref(self.network)
        )
        self.signature = c_void_p(self.lib.tern_network_signature(self.network, 0))

    def close(self):
        for tensors, _ in self.tensors:
            for tensor in tensors:
                self.lib.tern_tensor_destroy(c_void_p(tensor))
        self.lib.tern_network_destroy(self.network)
        self.lib.tern_runtime_destroy(self.runtime)

    def declared_inputs(self):
        declared = []
        for index in range(self.lib.tern_signature_input_count(self.signature)):
            binding = c_void_p(self.lib.tern_signature_input(self.signature, index))
            dtype = np.dtype(DTYPES[self.lib.tern_binding_dtype(binding)])
            shape = self.lib.tern_binding_dims(binding)[: self.lib.tern_binding_rank(binding)]
            declared.append((dtype, shape))
        return declared

    def import_array(self, array):
        tensor = c_void_p()
        dtype = [np.dtype(code) for code in DTYPES].index(array.dtype)
        dims = (c_int64 * array.ndim)(*array.shape)
        memory = (c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        self.call("tern_tensor_import", c_int(dtype), array.ndim, dims, *memory, byref(tensor))
        return tensor.value

    def export_array(self, address):
        tensor = c_void_p(address)
        data = ctypes.string_at(
            self.lib.tern_tensor_data(tensor), self.lib.tern_tensor_bytes(tensor)
        )
        shape = self.lib.tern_tensor_dims(tensor)[: self.lib.tern_tensor_rank(tensor)]
        return np.frombuffer(data, DTYPES[self.lib.tern_tensor_dtype(tensor)]).reshape(shape)

    def bind(self, arrays):
        inputs = (c_void_p * len(arrays))(*map(self.import_array, arrays))
        outputs = (c_void_p * self.lib.tern_signature_output_count(self.signature))()
        self.tensors += [(inputs, arrays), (outputs, None)]
        tern_run = self.lib.tern_run

        def run():
            if tern_run(self.signature, inputs, outputs, self.error):
                raise TernError(self.error.value.decode(errors="replace"))

        return run, lambda: [self.export_array(tensor) for tensor in outputs]

    def empty_call(self):
        """A foreign call with as many arguments as tern_run, which does nothing."""
        return lambda: self.lib.tern_dtype_size(0, self.network, self.network, self.error)
