"""Saving leaves a path as the user set it up, and names stay text in LaTeX."""

import os
import re
import stat

import pytest

import jsindy as js

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


def decay(name):
    return js.Model.from_equations({name: {name: -1}}, js.library.identity())


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "model"
    js.save(path, decay("a"))
    (tmp_path / "other").touch()
    assert path.stat().st_mode == (tmp_path / "other").stat().st_mode
    path.chmod(mode)
    js.save(path, decay("b"))
    assert stat.S_IMODE(path.stat().st_mode) == mode and js.load(path).names == ("b",)


@posix
def test_a_chain_of_links_is_followed_even_to_a_new_file(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "near").symlink_to("store/model")
    (tmp_path / "far").symlink_to("near")
    for name in "ab":
        js.save(tmp_path / "far", decay(name))
        assert js.load(tmp_path / "store/model").names == (name,)
    assert (tmp_path / "far").is_symlink() and (tmp_path / "near").is_symlink()


@posix
def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="will not replace"):
        js.save(tmp_path / "pipe", decay("a"))
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("mark", "{}_#$%&<>|\\^~")
def test_no_mark_of_a_name_is_left_inside_text(mark):
    left = js.to_latex(decay(f"kg{mark}m2")).splitlines()[1].split("' &=")[0]
    assert re.findall(r"\\text\{(.*?)\}", left) == ["kg", "m2"]
    assert left.count(r"\text") == 2 and not re.search(r"(?<!\\)[_#$%&^~]", left)
