"""Usage: embed_sentence.py MODEL RESULT. Saves a sentence's embeddings, made on WebGPU."""

import sys

import numpy as np
import onnxruntime
import onnxruntime_ep_webgpu as webgpu

# "A late night, and one more bug in the program."
TOKENS = [101, 1037, 2397, 2305, 1010, 1998, 2028, 2062, 11829, 1999, 1996, 2565, 1012, 102]


def webgpu_session(model):
    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    device = next(
        each for each in onnxruntime.get_ep_devices() if each.ep_name == webgpu.get_ep_name()
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_provider_for_devices([device], {})
    return onnxruntime.InferenceSession(model, options)


def main(model, result):
    tokens = np.array([TOKENS], np.int64)
    inputs = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    (embeddings,) = webgpu_session(model).run(None, inputs)
    embeddings.tofile(result)


main(*sys.argv[1:])
