"""exported.py MODEL.onnx GENERATED: fails unless onnxruntime gives the signals of that folder."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def main() -> None:
    file, folder = sys.argv[1], Path(sys.argv[2])
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    inputs = {"noise": np.load(folder / "latent.npy")}
    if classes := json.loads(session.get_modelmeta().custom_metadata_map["classes"]):
        rows = csv.DictReader((folder / "params.csv").read_text().splitlines())
        inputs["classes"] = np.array([[row[f"share_{it}"] for it in classes] for row in rows], "f4")
    [found], expected = session.run(None, inputs), np.load(folder / "signals.npy")
    assert found.shape == expected.shape
    error = abs(found - expected).max() / abs(expected).max()
    print(f"{error:.1e}")
    sys.exit(0 if error <= 1e-5 else 1)


if __name__ == "__main__":
    main()
