"""Binds ranges at random and in every way, and compares the table with what shaders then saw.

All buffers lie in one block whose words count up, so a range's first word tells where it begins.
"""

import random
from collections import defaultdict

import numpy as np
import pytest
from descriptor_scripts import COVER, glsl, printed, run_script

from gpusonde.events.memory import MemoryEvent
from gpusonde.trace.reader import TraceReader

LAUNCHES = 60
BUFFERS = {f"b{index}": 4096 * (index + 1) for index in range(4)}  # where each lies in the block
# Each set's descriptors in the order of its bindings, which have gaps and are declared backwards.
PLACES = {0: [(1, 0), (1, 1), (4, 0), (5, 0)], 1: [(0, 0), (2, 0), (2, 1)], 2: [(0, 0), (1, 0)]}
SEEN = [(number, *place) for number, places in PLACES.items() for place in places]
DECLARATIONS = """
layout(push_constant) uniform Constants { uint launch; };
layout(set = 3, binding = 0) writeonly buffer Out { uvec2 seen[]; };
layout(set = 0, binding = 1) readonly buffer A { uint words[]; } at01[2];
layout(set = 0, binding = 4) readonly buffer B { uint words[]; } at04;
layout(set = 0, binding = 5) readonly buffer C { uint words[]; } at05;
layout(set = 1, binding = 0) readonly buffer D { uint words[]; } at10;
layout(set = 1, binding = 2) readonly buffer E { uint words[]; } at12[2];
layout(set = 2, binding = 0) readonly buffer F { uint words[]; } at20;
layout(set = 2, binding = 1) readonly buffer G { uint words[]; } at21;
"""


def body():
    lines = []
    for index, (number, binding, element) in enumerate(SEEN):
        is_array = (binding, 1) in PLACES[number]
        words = f"at{number}{binding}" + f"[{element}]" * is_array + ".words"
        lines.append(f"seen[launch * {len(SEEN)} + {index}] = uvec2({words}[0], {words}.length());")
    return "\n".join(lines)


class RandomScript:
    """Sets 0 and 2 are plain, set 1 has dynamic offsets, and set 2 may be pushed instead."""

    def __init__(self, extensions, stage):
        self.random, self.extensions, self.stage = random.Random(1), extensions, stage
        self.is_pushed = "push" in extensions
        self.launches = 0
        self.lines = [
            "block block 20480",
            *(f"buffer {name} 4096 in=block at={at}" for name, at in BUFFERS.items()),
            "buffer all 20480 in=block fill=index",
            f"buffer out {LAUNCHES * len(SEEN) * 8}",
            "setlayout S0 5:storage 4:storage 3:storage:0 1:storage:2",
            "setlayout S1 2:storage_dynamic:2 0:storage_dynamic",
            f"setlayout S2 1:storage 0:storage push={self.is_pushed:d}",
            "setlayout S3 0:storage; set results S3; write results 0 out",
            "layout L S0 S1 S2 S3; layout Alike S0 S1 S2 S3",
        ]
        self.sets = {number: [f"s{number}a", f"s{number}b"] for number in range(3 - self.is_pushed)}
        for number, names in self.sets.items():
            for name in names:
                self.lines += [f"set {name} S{number}", f"write {name} {self.write(number, True)}"]

    def descriptor(self, number):
        name, offset = self.random.choice(list(BUFFERS)), 256 * self.random.randrange(4)
        is_whole = number != 1 and self.random.random() < 0.3
        return f"{name}+{offset}" + ("" if is_whole else f":{16 * self.random.randrange(1, 64)}")

    def place(self, number, count):
        """A place from which so many descriptors may run on into later bindings."""
        return "{}:{}".format(
            *self.random.choice(PLACES[number][: len(PLACES[number]) - count + 1])
        )

    def count(self, number):
        return self.random.randint(1, len(PLACES[number]))

    def write(self, number, is_whole=False):
        count = len(PLACES[number]) if is_whole else self.count(number)
        descriptors = " ".join(self.descriptor(number) for _ in range(count))
        return f"{self.place(number, count)} {descriptors} template={self.random.randrange(2)}"

    def change_a_set(self):
        number = self.random.choice(list(self.sets))
        source, target = self.random.sample(self.sets[number], 2)
        count = self.count(number)
        copy = f"{source} {self.place(number, count)} {target} {self.place(number, count)} {count}"
        self.lines.append(
            self.random.choice([f"write {target} {self.write(number)}", f"copy {copy}"])
        )

    def command(self, verb, words):
        takes_second = "maintenance6" in self.extensions and self.random.random() < 0.5
        layout = self.random.choice(["L", "Alike"])
        self.lines.append(f"{verb} {layout} {words} two={takes_second:d}")

    def bind(self, numbers):
        names = " ".join(self.random.choice(self.sets[each]) for each in numbers)
        offsets = [str(256 * self.random.randrange(8)) for _ in PLACES[1] if 1 in numbers]
        self.command("bind", f"{numbers[0]} {names} offsets={','.join(offsets)}")

    def record(self, count):
        self.lines.append("use P")
        self.command("bind", "3 results")
        for turn in range(count):
            first = self.random.randrange(len(self.sets)) if turn else 0
            end = self.random.randint(first + 1, len(self.sets)) if turn else len(self.sets)
            self.bind(range(first, end))
            if self.is_pushed:
                self.command("push", f"2 {self.write(2, not turn)}")
            self.command("constants", self.launches)
            self.lines.append("dispatch" if self.stage == "comp" else "draw")
            self.launches += 1

    def text(self, shaders):
        self.lines.append(f"pipeline P L {shaders}")
        is_drawn = self.stage != "comp"
        while self.launches < LAUNCHES:
            for _ in range(3):
                self.change_a_set()
            self.lines.append(f"begin inner secondary=1 pass={is_drawn:d}")
            self.record(2)
            self.lines += ["end", "pass secondary=1" * is_drawn, "execute inner"]
            self.lines.append("endpass; pass" * is_drawn)
            self.record(4)
            self.lines += ["endpass" * is_drawn, "submit"]
        return "\n".join([*self.lines, "print out"])


@pytest.mark.parametrize(
    ("stage", "extensions"),
    [
        ("comp", ""),
        ("comp", "push"),
        ("comp", "push,maintenance6,object"),
        ("frag", ""),
        ("frag", "push,maintenance6,library"),
    ],
)
def test_the_table_has_what_the_shaders_saw(stage, extensions):
    shaders = f"{glsl(DECLARATIONS, body(), f'test.{stage}')} supply={extensions.split(',')[-1]}"
    if stage == "frag":
        shaders = f"{glsl('', COVER, 'test.vert')} {shaders}"
    script = RandomScript(extensions, stage).text(shaders)
    # The validation layer takes a write that runs past a binding for an error, in some releases.
    result, trace = run_script(script, "--trap-nan", extensions=extensions, validate=False)
    reader = TraceReader(trace.path)
    inputs = [row for row in reader.table("bindings").to_pylist() if row["set"] != 3]
    places = [(row["launch"] - 1, row["set"], row["binding"], row["element"]) for row in inputs]
    assert places == [(launch, *place) for launch in range(LAUNCHES) for place in SEEN]
    ranges = [[(row["block_offset"] + row["offset"]) // 4, row["range"] // 4] for row in inputs]
    assert ranges == np.reshape(printed(result, "out"), (-1, 2)).tolist()
    assert {(row["name"], row["block_offset"], row["state"]) for row in inputs} == {
        (name, at, "bound") for name, at in BUFFERS.items()
    }
    assert reader.table("push_constants")["data"].to_pylist() == [
        launch.to_bytes(4, "little") for launch in range(LAUNCHES)
    ]


# Not every driver works in the child of a process that has used it.
FORK = pytest.param(
    "fork", marks=[pytest.mark.needs("runs_on_the_cpu"), pytest.mark.driver_independent]
)


@pytest.mark.parametrize("start", ["repeat 1", FORK])
def test_numbers_agree_with_the_memory_table_though_threads_and_devices_reuse_handles(start):
    code = glsl("layout(binding = 0) buffer Data { uint data[]; };", "data[0] = 1;")

    def churn(name):
        """Each turn's buffer has the same name and likely the same handle."""
        return f"""setlayout S{name} 0:storage; layout L{name} S{name}; set s{name} S{name}
        pipeline P{name} L{name} {code}; repeat 30; buffer {name} 256; write s{name} 0 {name}
        use P{name}; bind L{name} 0 s{name}; dispatch; submit
        destroy {name}; reset s{name}; done"""

    threads = "".join(f"thread; {churn(name)}; done;" for name in "bcd")
    script = f"{start}; {churn('a')}; done; {threads} join; device; {churn('e')}"
    _, trace = run_script(script, "--trap-nan", validate=False)
    reader = TraceReader(trace.path)
    memory = np.concatenate(list(reader.memory()))
    binds, names = (
        memory[memory["event"] == each] for each in (MemoryEvent.BIND, MemoryEvent.NAME)
    )
    blocks = dict(zip(binds["resource"].tolist(), binds["block"].tolist(), strict=True))
    made, bound = defaultdict(list), defaultdict(list)
    for row in names[names["resource"] != 0]:
        made[row["name"].decode()].append(
            (row["process"], row["resource"], blocks[row["resource"]])
        )
    for row in reader.table("bindings").to_pylist():
        assert row["state"] == "bound"
        bound[row["name"]].append((row["process"], row["resource"], row["block"]))
    assert bound == made
    assert {name: len(set(rows)) for name, rows in bound.items()} == dict.fromkeys("abcde", 30)


def test_an_import_and_an_allocation_that_share_a_handle_keep_their_numbers():
    code = glsl("layout(binding = 0) buffer Data { uint data[]; };", "data[0] = 1;")
    script = f"""setlayout S 0:storage; layout L S; set s S; pipeline P L {code}; repeat 20
    block host 4096 import=1; destroy host; block own 4096; buffer a 256 in=own; write s 0 a
    use P; bind L 0 s; dispatch; submit; destroy a own; done"""
    _, trace = run_script(script, "--trap-nan", extensions="host_memory", validate=False)
    reader = TraceReader(trace.path)
    memory = np.concatenate(list(reader.memory()))
    allocated = memory["block"][memory["event"] == MemoryEvent.ALLOCATE]
    assert reader.table("bindings")["block"].to_pylist() == allocated.tolist()
