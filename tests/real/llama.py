"""llama.cpp on Vulkan with SmolLM2-135M-Instruct, set up once under build/real."""

import subprocess

import huggingface_hub
from llama_gguf import read_weights, write_gguf, write_miniature
from packages import FOLDER, SETUP_SECONDS, from_conda_forge

# This build has the Vulkan back end.
PACKAGE = "llama.cpp=9222=cpu_mkl*"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The capital of France is"
PLANTED_TENSOR, PLANTED_PLACE = "blk.17.ffn_up.weight", (100, 7)
# The weights stay finite, and the activations after them do not fit a half.
SCALED_TENSOR, SCALE = "blk.17.attn_norm.weight", 1e5
# Unless it is told to, llama.cpp uses no device that is a CPU, as lavapipe is.
ENVIRONMENT = {"GGML_VK_VISIBLE_DEVICES": "0"}
ENV_COMMAND = ["env", *(f"{name}={value}" for name, value in ENVIRONMENT.items())]


def command(*, planted=None, overflows=False, quantised=False, prompt=PROMPT, tokens=8):
    """Completes the prompt, always alike, with every layer on the device. Needs ENVIRONMENT."""
    path = quantised_model() if quantised else model(planted=planted, overflows=overflows)
    return [
        str(programs() / "llama-completion"),
        *("--model", str(path)),
        *("--prompt", prompt, "--predict", str(tokens), "--temp", "0", "--no-conversation"),
        *("--gpu-layers", "99", "--ctx-size", "256", "--threads", "1"),
        *("--no-warmup", "--fit", "off"),
    ]


def programs():
    """The folder of llama.cpp's programs."""
    return from_conda_forge("llama.cpp", PACKAGE) / "bin"


def model(*, planted=None, overflows=False):
    """The model's file, in half precision. `planted` is a value for one of its weights."""
    changes = ("" if planted is None else f"-{planted}") + ("-overflows" if overflows else "")
    path = FOLDER / f"smollm2{changes}.gguf"
    if not path.exists():
        source = FOLDER / "SmolLM2-135M-Instruct"
        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            huggingface_hub.hf_hub_download(REPOSITORY, name, local_dir=source)
        weights = read_weights(source)
        if planted is not None:
            weights[PLANTED_TENSOR][PLANTED_PLACE] = planted
        if overflows:
            weights[SCALED_TENSOR] *= SCALE
        # A conversion that is cut short must not pass for a whole one.
        draft = path.with_suffix(".draft")
        write_gguf(draft, source, weights)
        draft.replace(path)
    return path


def miniature_command():
    """Takes one step of a model with seeded weights, whose every load fits into a dump."""
    path = FOLDER / "miniature.gguf"
    if not path.exists():
        model()
        write_miniature(path.with_suffix(".draft"), FOLDER / "SmolLM2-135M-Instruct")
        path.with_suffix(".draft").replace(path)
    words = command(prompt="a", tokens=1)
    words[words.index("--model") + 1] = str(path)
    return words


def quantised_model():
    """The model's file, in Q8_0."""
    path = FOLDER / "smollm2-q8_0.gguf"
    if not path.exists():
        draft = path.with_suffix(".draft")
        quantise = [programs() / "llama-quantize", model(), draft, "Q8_0"]
        subprocess.run(quantise, check=True, capture_output=True, timeout=SETUP_SECONDS)
        draft.replace(path)
    return path
