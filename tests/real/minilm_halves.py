"""all-MiniLM-L6-v2 in half precision, and with a bias that half precision cannot bear."""

import subprocess

import onnx_runtime
from packages import FOLDER, SETUP_SECONDS, WORKLOADS, from_pypi

CONVERTER = ("onnx==1.24.0", *(e for e in onnx_runtime.PACKAGES if "webgpu" not in e))
# The layer normalisation that follows takes the shift out again, so float32 stays right.
SHIFTED_TENSOR, SHIFT = "encoder.layer.3.output.dense.bias", 300


def command(result, float_type, *, shifted=False):
    """As `onnx_runtime.command`, with the model in "float32" or "float16"."""
    original, converted = str(onnx_runtime.model()), str(model(float_type, shifted=shifted))
    return [converted if each == original else each for each in onnx_runtime.command(result)]


def model(float_type, *, shifted=False):
    if float_type == "float32" and not shifted:
        return onnx_runtime.model()
    path = FOLDER / f"minilm-{float_type}{'-shifted' if shifted else ''}.onnx"
    if not path.exists():
        python = from_pypi("onnx-converter", *CONVERTER) / "bin" / "python"
        # A conversion that is cut short must not pass for a whole one.
        draft = path.with_suffix(".draft.onnx")
        convert = [python, WORKLOADS / "convert_model.py", onnx_runtime.model(), draft, float_type]
        change = [SHIFTED_TENSOR, str(SHIFT)] if shifted else []
        subprocess.run([*convert, *change], check=True, timeout=SETUP_SECONDS)
        draft.replace(path)
    return path
