import pytest
import yaml

from oceanfront_xr._io.yaml_files import load_yaml


def chained(link, count):
    """Anchors, each of which holds the one before it."""
    lines = (f"a{n + 1}: &a{n + 1} {link.replace('@', f'*a{n}')}" for n in range(count))
    return "\n".join(["a0: &a0 {x: 1}", *lines])


def test_names_stay_as_typed():
    names = ["NO", "on", "010", "1.50", "12:30", "null", "2020-01-01", "0x1F"]
    assert list(load_yaml("\n".join(f"{name}: 1" for name in names))) == names


def test_values_anchors_and_merges_are_yamls_own():
    text = "a: &a {x: no, y: [0, 0.5, -3, null]}\nb: {<<: *a, x: true}\nc: *a"
    assert load_yaml(text) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chained("[@, @, @, @, @, @, @, @, @]", 12), "aliases"),
        (chained("{<<: [@, @, @, @, @, @, @, @]}", 12), "aliases"),
        (chained("[@]", 100), "aliases"),
        (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 100}]", "aliases"),
        ("a: &a [*a]", "own anchor"),
        ("[" * 5000 + "]" * 5000, "nested"),
        ("#" * 2**21, "over 1 MB"),
        ("a: 1\na: 2", "line 2 repeats"),
        ("!!python/name:os.getcwd", "constructor"),
    ],
    ids=range(9),
)
def test_what_has_no_bounds_is_refused(text, message):
    with pytest.raises(yaml.YAMLError, match=message):
        load_yaml(text)
