"""PyTorch checkpoints as plain arrays."""

import io
import os
import pickle
import sys
import types
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feedback_plugins import InputError, Setup, create
from feedback_plugins.codecs.neural.pytorch import read_state_dict

VALUES = np.arange(12, dtype="<f4")


@pytest.fixture
def checkpoint(monkeypatch):
    """Gives the bytes that `torch.save` writes for a state dictionary with one view of `VALUES`."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    utils._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "torch._utils", utils)

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return ("storage", torch.FloatStorage, "0", "cpu", 12) if value is VALUES else None

    def save(zipped, view=(1, (2, 3), (1, 4))):
        class Tensor:
            def __reduce__(self):
                return utils._rebuild_tensor_v2, (VALUES, *view, False, OrderedDict())

        index, file = io.BytesIO(), io.BytesIO()
        Pickler(index, 2).dump({"epoch": 3, "state_dict": OrderedDict(w=Tensor())})
        if not zipped:
            head = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}))
            return head + index.getvalue() + pickle.dumps(["0"], 2) + (12).to_bytes(8, "little") + VALUES.tobytes()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("model/data.pkl", index.getvalue())
            archive.writestr("model/data/0", VALUES.tobytes())
        return file.getvalue()

    return save


@pytest.mark.parametrize("zipped", [False, True])
def test_both_formats_give_the_view_and_never_more_than_the_storage(checkpoint, zipped, tmp_path):
    (path := tmp_path / "w.pth").write_bytes(checkpoint(zipped))
    np.testing.assert_equal(read_state_dict(path), {"w": np.array([[1, 5, 9], [2, 6, 10]])})
    with pytest.raises(InputError, match="does not hold a CRNet"):
        create("crnet", Setup(), weights=path)
    for view in [(3, (2, 3), (1, 4)), (0, (2,), (-1,)), (-1, (2,), (1,))]:
        path.write_bytes(checkpoint(zipped, view))
        with pytest.raises(InputError, match="not a whole PyTorch checkpoint"):
            read_state_dict(path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.booleans(), st.floats(0, 0.97))
def test_a_cut_file_is_refused(checkpoint, tmp_path, zipped, share):
    whole = checkpoint(zipped)
    (path := tmp_path / "w.pth").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="cannot read the weights"):
        read_state_dict(path)


def test_a_pickle_that_calls_a_function_is_refused_and_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (path := tmp_path / "w.pth").write_bytes(pickle.dumps(MakesFolder(), 2))
    with pytest.raises(InputError, match=r"calls for \w+\.mkdir"):
        create("crnet", Setup(), weights=path)
    assert not (tmp_path / "made").exists()


def test_crnets_checkpoint_is_refused_where_it_does_not_fit(shared):
    path = shared / "data/crnet-indoor-32.pth"
    with pytest.raises(InputError, match=r"M = 64, but the ratio gives 128\. Set ratio: 1/32"):
        create("crnet", Setup(), ratio=1 / 16, weights=path)
    with pytest.raises(InputError, match="32 antennas × 32 taps, but the scenario has 64 × 16"):
        create("crnet", Setup(columns=64, taps=16), weights=path)
