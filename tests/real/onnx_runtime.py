"""ONNX Runtime on WebGPU with all-MiniLM-L6-v2, set up once under build/real."""

import huggingface_hub
from packages import FOLDER, WORKLOADS, from_pypi

PACKAGES = ("onnxruntime==1.32.0", "onnxruntime-ep-webgpu==0.5.0", "numpy==2.4.*")
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Unless it is told to, it uses no device that is a CPU, as lavapipe is.
ENVIRONMENT = {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}

_MODEL_FILE = "onnx/model.onnx"


def command(result):
    """Embeds a sentence, and writes the float32 numbers to `result`. Needs ENVIRONMENT."""
    python = from_pypi("onnxruntime", *PACKAGES) / "bin" / "python"
    return [str(python), str(WORKLOADS / "embed_sentence.py"), str(model()), str(result)]


def model():
    """The model's file, in single precision."""
    folder = FOLDER / "all-MiniLM-L6-v2"
    if not (folder / _MODEL_FILE).exists():
        huggingface_hub.hf_hub_download(REPOSITORY, _MODEL_FILE, local_dir=folder)
    return folder / _MODEL_FILE
