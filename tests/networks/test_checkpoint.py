"""The checkpoint file."""

import json

import pytest
import xarray as xr
from safetensors.torch import save_file
from seas import sea, turbulence

from oceanfront_xr import InputError
from oceanfront_xr.detectors.learned import BUNDLED
from oceanfront_xr.networks.checkpoint import Checkpoint, read_tensors


def test_a_checkpoint_of_format_1_opens_and_one_of_a_later_format_is_refused(tmp_path):
    tensors, header = read_tensors(BUNDLED["default"].read_bytes())
    first = {key: header[key] for key in ("architecture", "settings")} | {"format_version": 1}
    save_file(tensors, tmp_path / "first", {"oceanfront_xr": json.dumps(first)})
    Checkpoint.read(tmp_path / "first").model().save(tmp_path / "second")
    sst = sea(turbulence((64, 64)))
    found = [sst.front.detect(m) for m in (tmp_path / "first", tmp_path / "second", "default")]
    xr.testing.assert_equal(found[0], found[1])
    xr.testing.assert_equal(found[0], found[2])
    save_file({}, tmp_path / "later", {"oceanfront_xr": '{"format_version": 99}'})
    with pytest.raises(InputError, match="Upgrade"):
        Checkpoint.read(tmp_path / "later").model()


def test_a_checkpoint_written_again_is_read_again(tmp_path):
    model, path = Checkpoint.read(BUNDLED["default"]).model(), tmp_path / "own.safetensors"
    for floor in (3.0, 4.0):
        model._replace(processing=model.processing._replace(floor=floor)).save(path)
        assert Checkpoint.read(path).model().processing.floor == floor
