"""Runs a small network with ncnn on Vulkan, and prints a digest of its output."""

import hashlib

import ncnn
import numpy as np

NETWORK = """7767517
4 4
Input input 0 1 in
Sigmoid sigmoid 1 1 in a
Pooling pool 1 1 a b 0=1 1=2 2=2
Softmax softmax 1 1 b out 0=2 1=1
"""

with ncnn.Net() as net:
    net.opt.use_vulkan_compute = True
    net.set_vulkan_device(0)
    net.load_param_mem(NETWORK)
    net.load_model(ncnn.DataReaderFromEmpty())
    image = np.linspace(-3, 3, 4 * 32 * 32, dtype=np.float32).reshape(4, 32, 32)
    with net.create_extractor() as extractor:
        extractor.input("in", ncnn.Mat(image))
        _, output = extractor.extract("out")
        print(hashlib.sha256(np.array(output).tobytes()).hexdigest())
ncnn.destroy_gpu_instance()
