"""Times the report of 1,000 and of 10,000 scattered trials, of 3 params and 20 metrics each.

    cargo build --release
    python3 benches/report.py

It exits with 1 if a target is missed.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from measuring import Cost, measure, median, show

METRICS = 20


def pipeline(trials: int) -> str:
    """JSON is YAML too."""
    draw = random.Random(0)
    rows = [
        [10 ** draw.uniform(-4, -1), draw.uniform(0, 0.5), draw.randint(1, 8)]
        for _ in range(trials)
    ]
    fields = ", ".join(f'\\"m{index}\\": 0.$RANDOM$RANDOM' for index in range(METRICS))
    fit = f': $rate $dropout $depth; echo "{{{fields}}}" > "$out/metrics.json"'
    report = {"metrics": {"m0": {"goal": "max"}}}
    return json.dumps(
        {
            "params": {"rate": 0, "dropout": 0, "depth": 0},
            "sweep": {"rate,dropout,depth": rows},
            "stages": {
                "fit": {"run": fit},
                "report": {
                    "uses": "report",
                    "gather": "all",
                    "inputs": {"fit": "fit"},
                    "with": report,
                    "publish": True,
                },
            },
        }
    )


def report(pipe: str, folder: Path, trials: int) -> tuple[Cost, float]:
    """The cost of the whole command that remakes the report, and the page's megabytes."""
    folder.mkdir()
    (folder / "p.yaml").write_text(pipeline(trials))
    measure([pipe, "run", "p.yaml", "fit"], folder)
    cost = median([pipe, "run", "p.yaml", "--force", "report"], folder, 3)
    return show(f"{trials:,} trials", cost), (folder / "reports/p/index.html").stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", type=Path, default=Path("target/release/pipe"))
    pipe = str(parser.parse_args().pipe.resolve())
    with tempfile.TemporaryDirectory() as top:
        (small, _), (large, page) = (report(pipe, Path(top, str(n)), n) for n in (1000, 10_000))
    targets = [
        ("seconds", large.seconds, 5),
        ("MiB", large.memory, 500),
        ("MB of page", page, 20),
        ("times the seconds of 1,000", large.seconds / small.seconds, 12),
    ]
    for name, value, most in targets:
        print(f"{value:7.1f} {name}; at most {most}")
    sys.exit(any(value > most for _, value, most in targets))


if __name__ == "__main__":
    main()
