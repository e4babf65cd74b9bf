"""The Vulkan program of a proof. Its argument is a folder, with its question and for its answer.

It answers with the buffer that the job left, or else with an `Answer` that says what went wrong.
"""

import pickle
import signal
import sys
from pathlib import Path

from gpusonde.client.device import Device
from gpusonde.client.ffi import VulkanError
from gpusonde.client.instance import Instance
from gpusonde.collector.proofs.proving import MOST_SECONDS, Answer
from gpusonde.collector.proofs.target import Identity
from gpusonde.doctor import APPLICATION_NAME
from gpusonde.doctor.conformance.job import Job
from gpusonde.doctor.conformance.program import run_job
from gpusonde.doctor.identities import identity_of

QUESTION, ANSWER = "question", "answer"


def _run(identity: Identity, control: Job, job: Job) -> bytes | Answer:
    try:
        instance = Instance(APPLICATION_NAME)
        seen = [identity_of(instance.describe(each)) for each in instance.physical_devices]
    except VulkanError as error:
        return Answer(obstacle=str(error), may_reach_otherwise=True)
    matches = [at for at, each in enumerate(seen) if identity.is_found_in(each)]
    if not matches:
        obstacle = "gpusonde's own process does not find that device and driver"
        return Answer(obstacle=obstacle, may_reach_otherwise=True)
    index = seen.index(identity) if identity in seen else matches[0]
    try:
        with instance, Device(instance, index) as device:
            if run_job(device, control).buffer == control.buffer:
                return Answer(obstacle="the device executes no shader")
            return run_job(device, job).buffer
    except VulkanError as error:
        return Answer(obstacle=str(error))


def main() -> None:
    # In case whoever would stop it has been killed.
    signal.alarm(MOST_SECONDS + 1)
    folder = Path(sys.argv[1])
    answer = _run(*pickle.loads((folder / QUESTION).read_bytes()))
    (folder / ANSWER).write_bytes(pickle.dumps(answer))
