"""Scripts for programs/descriptors.c whose launches and transfers share the buffer `data`."""

from descriptor_scripts import glsl

# VkPipelineStageFlagBits and VkAccessFlagBits, and then some that only synchronization2 has.
TOP, INDIRECT, VERTEX, FRAGMENT, COMPUTE, TRANSFER, BOTTOM, ALL = (
    1 << each for each in (0, 1, 3, 7, 11, 12, 13, 16)
)
ARGUMENTS, UNIFORM, READ, WRITE, COPY_READ, COPY_WRITE = (1 << e for e in (0, 3, 5, 6, 11, 12))
SAMPLED_READ, STORAGE_READ, STORAGE_WRITE = 1 << 32, 1 << 33, 1 << 34

_HEAD = """layout(binding = 0) buffer Data { uint data[]; };
layout(binding = 1) buffer Results { uint results[]; };
layout(push_constant) uniform Constants { uint first, stride; };
#define AT first + stride * gl_GlobalInvocationID.x"""
KERNELS = {
    "store": "data[AT] = 1;",
    "load": "atomicAdd(results[0], data[AT]);",
    "count": "atomicAdd(data[AT], 1);",
}


def pipeline(kernel, name):
    return f"pipeline {name} L {glsl(_HEAD, KERNELS[kernel], f'{name}.comp', size=8)}"


def prelude():
    pipelines = (pipeline(each, each) for each in KERNELS)
    return f"""block heap 8192; buffer data 1024 in=heap fill=1; buffer results 256
    buffer other 1024; setlayout S 0:storage 1:storage; layout L S; set s S
    write s 0 data results; {"; ".join(pipelines)}"""


def launch(kernel, first=0, stride=1, bound="s"):
    """Its eight invocations each access one word of `data`."""
    return f"use {kernel}; bind L 0 {bound}; constants L {first} {stride}; dispatch barrier=0"


def barrier(source=COMPUTE, made=WRITE, target=COMPUTE, seen=READ | WRITE, **options):
    words = (f"{name}={value}" for name, value in options.items())
    return f"barrier {source} {made} {target} {seen} {' '.join(words)}"


STORE, LOAD, COUNT = map(launch, KERNELS)
