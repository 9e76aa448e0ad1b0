"""The README's study on first use, when its kernels compile, and again.

    python benchmarks/first_use.py

Both runs train and score afresh, so their difference is the wait for the compiler.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main() -> None:
    study = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.DOTALL)[0]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(study)
        for name in ("first use", "again"):
            caches = {"NUMBA_CACHE_DIR": f"{folder}/kernels", "CSILINK_CACHE": f"{folder}/{name} cache"}
            command = [sys.executable, "-m", "simulator", "run", "study.yaml", "--out", name]
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, env=os.environ | caches, check=True, capture_output=True)
            print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
