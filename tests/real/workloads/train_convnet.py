"""Usage: train_convnet.py RESULT. Trains a network with tinygrad; saves its losses and logits."""

import sys

import numpy as np
from tinygrad import Context, Tensor, nn

STEPS = 2
BATCH, SIDE, CLASSES = 6, 13, 10


class Network:
    def __init__(self):
        self.convolution = nn.Conv2d(1, 4, 3, padding=1)
        self.linear = nn.Linear(4 * (SIDE // 2) ** 2, CLASSES)

    def __call__(self, images):
        return self.linear(self.convolution(images).relu().max_pool2d().flatten(1))


def main(result):
    random = np.random.default_rng(0)
    network = Network()
    weights = nn.state.get_parameters(network)
    for each in weights:
        each.replace(Tensor(random.normal(0, 0.1, each.shape).astype(np.float32)))
    images = Tensor(random.normal(size=(BATCH, 1, SIDE, SIDE)).astype(np.float32))
    labels = Tensor(random.integers(CLASSES, size=BATCH).astype(np.int32))
    optimiser = nn.optim.SGD(weights, lr=0.05)
    losses = []
    with Context(TRAINING=1):
        for _ in range(STEPS):
            optimiser.zero_grad()
            loss = network(images).sparse_categorical_crossentropy(labels).backward()
            loss.realize(*optimiser.schedule_step())
            losses.append(loss.item())
    np.array([*losses, *network(images).numpy().flatten()], np.float32).tofile(result)


main(*sys.argv[1:])
