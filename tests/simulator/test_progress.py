import numba
from rich.progress import Progress

from simulator.progress import progress_bar


def test_the_bar_says_when_it_waits_for_the_compiler(monkeypatch):
    shown, update = [], Progress.update
    monkeypatch.setattr(Progress, "update", lambda *args, **new: shown.append(new.get("text")) or update(*args, **new))
    with progress_bar("Scoring") as progress:
        progress(0.5, "8 drops")
        numba.njit(lambda x: x + 1)(1)
        assert shown[1] == "compiling (first use only)" and shown[-1] == "8 drops"
