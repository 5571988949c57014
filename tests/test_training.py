from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
import yaml
from safetensors.torch import save_file
from seas import sea, turbulence
from typer.testing import CliRunner

from oceanfront_xr import InputError
from oceanfront_xr.cli import app
from oceanfront_xr.networks.checkpoint import Checkpoint
from oceanfront_xr.training import Recipe, front_iou, load_recipe, train
from oceanfront_xr.training.losses import front_loss

RECIPE = {
    "data": {"files": ["labelled.nc"], "validation_block_days": 2},
    "network": {"widths": [8, 8, 8]},
    "augmentation": {"shrink": 0.1, "noise": 0.1, "clouds": 0.1},
    "consistency": 0.1,
    "steps": 120,
    "crop": 32,
    "batch_size": 6,
    "learning_rate": 0.03,
}


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    """Labels from someone who calls only gradients above 6.5 fronts."""
    monkeypatch.chdir(tmp_path)
    sst = sea(turbulence((10, 48, 56), strength=5))[:, ::-1]
    dataset = xr.Dataset({"sst": sst, "label": sst.front.gradient() > 6.5})
    dataset.to_netcdf("labelled.nc")
    return dataset


def test_a_trained_checkpoint_has_learned_and_works_as_a_method(labelled):
    Path("recipe.yaml").write_text(yaml.safe_dump(RECIPE))
    result = CliRunner().invoke(app, ["train", "recipe.yaml", "-o", "own.safetensors"])
    assert "validation IoU" in result.output
    own, default = (labelled.sst.front.detect(m).front_mask for m in ("own.safetensors", "default"))
    assert front_iou(own, labelled.label) > 75 > front_iou(default, labelled.label)


def test_a_seed_repeats_a_run(labelled):
    for name in ("a", "b"):
        train(Recipe(**RECIPE | {"steps": 15}), Path(name))
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_cells_of_weight_zero_teach_nothing():
    logits = torch.zeros(4, requires_grad=True)
    front_loss(logits, torch.tensor([1.0, 0, 1, 0]), torch.tensor([1.0, 1, 0, 0])).backward()
    assert np.sign(logits.grad.numpy()).tolist() == [-1, 1, 0, 0]


def test_the_committed_recipes_are_valid():
    recipes = [
        load_recipe(path) for path in (Path(__file__).parents[1] / "training").glob("*.yaml")
    ]
    assert recipes
    assert not any("2018" in file.name for recipe in recipes for file in recipe.data.files)


def test_mistakes_are_named_before_training(labelled):
    Path("recipe.yaml").write_text(yaml.safe_dump(RECIPE | {"stpes": 5}))
    with pytest.raises(InputError, match="stpes"):
        load_recipe(Path("recipe.yaml"))
    labelled.assign(label=labelled.label & False).to_netcdf("labelled.nc")
    with pytest.raises(InputError, match="marks no front"):
        train(Recipe(**RECIPE), Path("out"))


def test_a_checkpoint_of_a_later_format_is_refused(tmp_path):
    save_file({}, tmp_path / "later", {"oceanfront_xr": '{"format_version": 99}'})
    with pytest.raises(InputError, match="Upgrade"):
        Checkpoint.read(tmp_path / "later").model()
