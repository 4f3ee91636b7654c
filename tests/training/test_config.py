import numpy as np
import pytest

from tfpointseg.errors import FileError
from tfpointseg.training.config import Recipe, TrainingConfig


def load(folder, content):
    path = folder / "config.yaml"
    path.write_bytes(content.encode())
    return TrainingConfig.load(str(path))


def test_a_file_changes_only_what_it_names(tmp_path):
    config = load(tmp_path, "\ufeffrecipe:\r\n  learning_rate: 1e-3\r\n  augmentation: {rotate: no}\r\n")
    assert config == TrainingConfig(recipe=Recipe(learning_rate=0.001, augmentation={"rotate": False}))
    assert load(tmp_path, "# nothing\n") == TrainingConfig()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("recipe: {learning_rat: 0.1}", "recipe.learning_rat"),
        ("recipe: {learning_rate: .inf}", "recipe.learning_rate"),
        ("recipe: {batch_size: 0}", "recipe.batch_size"),
        ("recipe: {precision: half}", "mixed_float16"),
        ("recipe: [", "not valid YAML"),
        ("- gridnet", "top level"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, named):
    with pytest.raises(FileError, match=f"(?s)config.yaml.*{named}"):
        load(tmp_path, content)


def test_a_missing_file_is_named():
    with pytest.raises(FileError, match=r"nowhere\.yaml: is neither a file nor a bundled config"):
        TrainingConfig.load("nowhere.yaml")


def test_loading_runs_no_code(tmp_path):
    with pytest.raises(FileError):
        load(tmp_path, f"model: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']")
    assert not (tmp_path / "ran").exists()


def test_the_cosine_rate_rises_to_its_peak_and_falls_to_zero():
    recipe = Recipe(learning_rate=2, warmup=0.2, schedule="cosine")
    rates = [recipe.rate_at(progress, 0) for progress in (0.1, 0.2, 0.6, 1, 1.5)]
    np.testing.assert_allclose(rates, [1, 2, 1, 0, 0], atol=1e-9)
    assert recipe.rate_at(0, 0) > 0


def test_the_exponential_rate_follows_epochs():
    recipe = Recipe(learning_rate=2, warmup=0, schedule="exponential", decay=0.5)
    assert [recipe.rate_at(0.3, epoch) for epoch in range(3)] == [2, 1, 0.5]
