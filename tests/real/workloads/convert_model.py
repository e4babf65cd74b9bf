"""Usage: convert_model.py MODEL RESULT TYPE [TENSOR AMOUNT].

Saves an ONNX model in float32 or float16, after adding an amount to one of its tensors.
"""

import sys

import onnx
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16


def main(source, result, float_type, tensor_name=None, amount=None):
    model = onnx.load(source)
    if tensor_name:
        (tensor,) = (each for each in model.graph.initializer if each.name == tensor_name)
        values = numpy_helper.to_array(tensor) + float(amount)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor_name))
    if float_type == "float16":
        model = convert_float_to_float16(model, keep_io_types=True)
    onnx.save(model, result)


main(*sys.argv[1:])
