"""Runs a small network with branches on ncnn, with seeded weights. It writes to its argument."""

import sys
import tempfile
from pathlib import Path

import ncnn
import numpy as np

SIDE, CHANNELS, BLOCKS, CLASSES = 12, 8, 5, 16
random = np.random.default_rng(1)
layers, weights = ["Input input 0 1 x0"], []


def add_weights(count, biases):
    # A zero in front says that they are plain floats.
    weights.extend([[0], random.normal(0, 0.2, count), random.normal(0, 0.1, biases)])


def convolution(name, source, inputs, outputs, side, groups=1):
    count = inputs * outputs * side * side // groups
    kind, more = ("ConvolutionDepthWise", f" 7={groups}") if groups > 1 else ("Convolution", "")
    settings = f"0={outputs} 1={side} 4={side // 2} 5=1 6={count} 9=1{more}"
    layers.append(f"{kind} {name} 1 1 {source} {name} {settings}")
    add_weights(count, outputs)


half = CHANNELS // 2
for n in range(BLOCKS):
    layers.append(f"Split split{n} 1 3 x{n} left{n} right{n} skip{n}")
    convolution(f"narrow{n}", f"left{n}", CHANNELS, half, 1)
    convolution(f"depth{n}", f"right{n}", CHANNELS, CHANNELS, 3, groups=CHANNELS)
    convolution(f"wide{n}", f"depth{n}", CHANNELS, half, 3)
    layers.append(f"Concat both{n} 2 1 narrow{n} wide{n} both{n}")
    layers.append(f"BinaryOp sum{n} 2 1 both{n} skip{n} sum{n}")
    layers.append(f"TanH x{n + 1} 1 1 sum{n} x{n + 1}")
layers.append(f"Pooling pool 1 1 x{BLOCKS} pooled 0=1 4=1")
layers.append(f"InnerProduct scores 1 1 pooled scores 0={CLASSES} 1=1 2={CLASSES * CHANNELS}")
add_weights(CLASSES * CHANNELS, CLASSES)
layers.append("Softmax softmax 1 1 scores out 1=1")
blobs = sum(int(each.split()[3]) for each in layers)

with ncnn.Net() as net, tempfile.NamedTemporaryFile() as model:
    np.concatenate(weights).astype(np.float32).tofile(model.name)
    net.opt.use_vulkan_compute = True
    net.set_vulkan_device(0)
    net.load_param_mem("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    net.load_model(model.name)
    picture = random.normal(0, 1, (CHANNELS, SIDE, SIDE)).astype(np.float32)
    with net.create_extractor() as extractor:
        extractor.input("x0", ncnn.Mat(picture))
        Path(sys.argv[1]).write_bytes(np.array(extractor.extract("out")[1]).tobytes())
ncnn.destroy_gpu_instance()
