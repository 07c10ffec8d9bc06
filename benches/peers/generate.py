"""Draws and saves what `generate` does, with onnxruntime or PyTorch.

The file `seconds` gets the time that follows the imports.

    generate.py onnxruntime|torch MODEL_FOLDER ONNX_FILE COUNT PIPES_OUTPUT

Afterwards it checks that `pipe`'s first latent numbers give `pipe`'s first signals here.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

LIBRARY, FOLDER, ONNX, COUNT, OURS = sys.argv[1:]
library: Any = importlib.import_module(LIBRARY)
MODEL = json.loads(Path(FOLDER, "model.json").read_text())
BATCH = 128


def from_onnx() -> Callable[[Any], Any]:
    options = library.SessionOptions()
    options.intra_op_num_threads = 1
    session = library.InferenceSession(ONNX, options)
    return lambda noise: session.run(None, {"noise": noise})[0]


def network(arrays: dict[str, Any], x: Any) -> Any:
    """A series is an image of one row, and the channels lie last."""
    functions = library.nn.functional
    for index, [(kind, it)] in enumerate(layer.items() for layer in MODEL["generator"]):
        if kind == "reshape":
            x = x.view(len(x), *[1, *it][-3:]).permute(0, 3, 1, 2)
            continue
        weight, bias = arrays[f"{index}.weight"], arrays[f"{index}.bias"]
        if kind == "dense":
            x = library.addmm(bias, x, weight.view(x.shape[1], -1))
        else:
            stride, padding = it["stride"], (it["kernel"] - it["stride"]) // 2
            if weight.dim() == 3:
                weight, stride, padding = weight[None], (1, stride), (0, padding)
            x = functions.conv_transpose2d(x, weight.permute(3, 2, 0, 1), bias, stride, padding)
        if it["activation"] != "linear":
            x = functions.leaky_relu_(x, 0 if it["activation"] == "relu" else 0.1)
    return x.reshape(len(x), -1)


def decode(arrays: dict[str, Any], made: Any, noise: Any) -> Any:
    """From a basis's coordinates to series. `noise` is what the network has left."""
    basis, [length] = MODEL["basis"], MODEL["shape"]
    it = {name.removeprefix("basis."): array for name, array in arrays.items()}
    values, count = made * it["scales"] + it["offsets"], basis["components"]
    signals = library.addmm(it["mean"], values[:, :count], it["directions"])
    if basis["residual"]:
        own, first = it["residual.directions"], len(it["residual.deviations"])
        bins = library.fft.rfft(noise[:, first : first + length]) * it["residual.spectrum"]
        rest = library.fft.irfft(bins, length, norm="forward") * it["residual.envelope"]
        for known in [it["directions"], own]:
            rest.addmm_(rest @ known.T, known, alpha=-1)
        rest *= it["residual.envelope"].norm() / rest.norm(dim=1, keepdim=True)
        rest.addmm_(noise[:, :first] * it["residual.deviations"], own)
        signals.addcmul_(rest, values[:, -1:].exp())
    if basis["align"] != "none":
        made = noise[:, -1] if basis["free_shift"] else values[:, count]
        shifts = np.interp(made, it["shifts.made"], it["shifts.real"]).round().astype(int)
        windows = signals.repeat(1, 2).unfold(1, length, 1)
        signals = windows[library.arange(len(signals)), -shifts % length]
    if basis["peak"]:
        signals *= basis["peak"] / signals.abs().amax(1, keepdim=True)
    return signals.clamp_(*basis["range"]) if basis["range"] != [None, None] else signals


def from_torch() -> Callable[[Any], Any]:
    library.set_num_threads(1)
    stored = load_file(Path(FOLDER, "generator.safetensors"))
    arrays = {name: library.from_numpy(array) for name, array in stored.items()}
    first = arrays["0.weight"].shape[-2]

    def make(numbers: Any) -> Any:
        noise = library.from_numpy(numbers)
        made = network(arrays, noise[:, :first])
        return (decode(arrays, made, noise[:, first:]) if MODEL.get("basis") else made).numpy()

    return make


def main() -> None:
    start, count = time.perf_counter(), int(COUNT)
    make = from_torch() if LIBRARY == "torch" else from_onnx()
    noise = np.random.default_rng(0).standard_normal((count, MODEL["latent"]), np.float32)
    signals = np.empty((count, *MODEL["shape"]), np.float32)
    for first in range(0, count, BATCH):
        signals[first : first + BATCH] = make(noise[first : first + BATCH]).reshape(
            -1, *MODEL["shape"]
        )
    np.save("signals.npy", signals)
    np.save("latent.npy", noise)
    Path("seconds").write_text(str(time.perf_counter() - start))
    latent, ours = (np.load(f"{OURS}/{it}.npy", "r")[:8].copy() for it in ["latent", "signals"])
    assert np.abs(make(latent).ravel() - ours.ravel()).max() <= 1e-5 * np.abs(ours).max()


if __name__ == "__main__":
    main()
