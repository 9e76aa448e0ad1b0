import pytest

from feedback_plugins.reads import is_users


@pytest.mark.parametrize(
    ("file", "home", "expected"),
    [
        ("work/models.py", "work", True),
        ("elsewhere/models.py", "work", True),
        (".local/site-packages/torch/nn.py", "work", False),
        (".local/site-packages/mine/models.py", ".local/site-packages/mine", True),
    ],
)
def test_a_library_outside_the_environment_is_no_part_of_a_plugin(tmp_path, file, home, expected):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).touch()
    assert is_users(tmp_path / file, tmp_path / home) == expected
