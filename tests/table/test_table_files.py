import hashlib
import os
import re
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest

import gaintables as gt
from gaintables.runtime.cells import Axis
from gaintables.storage.opening import SHIPPED
from gaintables.table import Table
from tests import references

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


@pytest.fixture
def path(tmp_path, small_table):
    small_table.save(tmp_path / "table [é].h5")
    return tmp_path / "table [é].h5"


def edited(path, edit):
    """Change a file with plain h5py, and seal it again as docs/file-format.md says."""
    with h5py.File(path, "r+") as file:
        edit(file)
    body = path.read_bytes()[512:]
    path.write_bytes(
        f"gaintables sha256 {hashlib.sha256(body).hexdigest()}\n".encode().ljust(512, b"\0") + body
    )
    return path


def abuse(*arguments):
    command = [sys.executable, "-m", "tests.table.abuse", *map(str, arguments)]
    return int(subprocess.check_output(command, cwd=references.DATA.parents[1], timeout=1800))


def test_a_file_explains_itself_to_plain_h5py(path, small_table):
    with h5py.File(path) as file:
        gain = file["gain/values"]
        assert [dimension.label for dimension in gain.dims] == ["xi", "gamma"]
        xi, gamma = (dimension[0][:] for dimension in gain.dims)
        np.testing.assert_allclose(gain, gt.exact("l-lsa", xi[:, None], gamma), rtol=1e-7)
        stated = {key: file.attrs[key] for key in ("estimator", "domain", "format_version", "worst_error_db")}
        assert list(stated.values()) == ["l-lsa", "dct", 1, small_table.notes["worst_error_db"]]


def test_saving_and_loading_changes_no_byte(tmp_path, small_table, small_binary):
    fitted = Table(
        "fit", "dft", Axis(-1, 1, 0), Axis(0, 1, 1), np.eye(3), notes={"credit": "Zoë", "n": np.int64(3)}
    )
    for table in small_table, small_binary, fitted, gt.load("bg1"):
        table.save(tmp_path / "first.h5")
        loaded = gt.load(tmp_path / "first.h5")
        loaded.save(tmp_path / "second.h5")
        assert loaded == table
        np.testing.assert_array_equal(loaded.cells, table.cells)
        assert (tmp_path / "first.h5").read_bytes() == (tmp_path / "second.h5").read_bytes()


def test_a_models_file_explains_itself_and_loads_as_it_was(tmp_path, small_model):
    small_model.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as file:
        rows, columns = file["gain.0/values"].dims
        assert (rows.label, columns.label, rows[0][:].tolist()) == ("level", "top", [-20, -5, 10])
    assert gt.load(tmp_path / "model.h5") == small_model


def test_a_file_of_format_version_1_still_opens():
    table = gt.load(references.DATA / "format-1.h5")
    xi, lower, upper, _ = (column[1:5] for column in references.thresholds("cg-mmse", 0.1))
    np.testing.assert_allclose(table.thresholds(xi), [lower, upper], rtol=3e-5)
    assert table.continuous.patches
    assert references.errors_db(table.continuous(0.1, 10**0.7), 0.1822603828693896) < 0.5


def test_a_read_only_file_that_another_holds_open_loads_and_is_let_go(path, small_table):
    with h5py.File(path, "r+", locking=True):
        path.chmod(0o444)
        table = gt.load(path)
    path.chmod(0o644)
    with h5py.File(path, "w", locking=True):
        assert table == small_table


def test_corrupt_files_give_an_error_or_the_right_gains(tmp_path, path, small_binary, small_model):
    count = int(os.environ.get("GAINTABLES_CORRUPTIONS", 60))
    small_binary.save(tmp_path / "binary.h5")
    small_model.save(tmp_path / "model.h5")
    sources = path, tmp_path / "binary.h5", tmp_path / "model.h5", SHIPPED / "bg1.h5", SHIPPED / "l-lsa.h5"
    assert abuse("corrupt", tmp_path / "corrupt.h5", *sources, count) > 0.9 * count * len(sources)


@posix
def test_writers_killed_at_random_leave_a_whole_file(tmp_path, path):
    assert abuse("kill", tmp_path / "target.h5", path, SHIPPED / "bg1.h5", 40) == 2


@posix
def test_a_full_disk_leaves_the_older_file(path):
    older = path.read_bytes()
    code = """
import resource, sys, gaintables as gt
table = gt.load("em-lsa")
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
table.save(sys.argv[1])"""
    result = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert path.read_bytes() == older
    assert list(path.parent.iterdir()) == [path]


def swap(name, make):
    def edit(file):
        del file[name]
        make(file, name)

    return edit


def assign(name, index, value):
    return lambda file: file[name].__setitem__(index, value)


def virtual(file, name):
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "data", (4,))
    file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: f.attrs.modify("format_version", 3), "format 3, which is unknown here: upgrade"),
        (lambda f: f.attrs.modify("kind", "cube"), "'cube', which is unknown"),
        (lambda f: f.attrs.modify("kind", "binary"), "breaks the table format"),
        (lambda f: f.attrs.modify("domain", "mdct"), "'dft' or 'dct'"),
        (lambda f: f.attrs.pop("name"), "lacks 'name'"),
        (lambda f: f.attrs.create("note", [1, 2]), "neither text nor a number"),
        (lambda f: f.attrs.create("tolerance_db", np.nan), "neither text nor a number"),
        (lambda f: f.__delitem__("gain"), "lacks 'gain'"),
        (assign("gain/values", (3, 3), np.nan), "NaN"),
        (assign("gain/values", (3, 3), np.inf), "infinite"),
        (assign("patch_gain/values", 0, -1), "negative"),
        (assign("gain/xi", 1, 7), "even steps"),
        (assign("patch_shape/cell", 0, 10**8), "does not fit the grid"),
        (assign("patch_shape/cell", 0, -1), "does not fit the grid"),
        (assign("patch_shape/values", 0, 10**6), "breaks the table format"),
        (swap("gain/xi", lambda f, name: f.create_dataset(name, data=[1.0, 2.0])), "do not fit"),
        (swap("gain/xi", lambda f, name: f.create_dataset(name, data=["a"])), "does not hold numbers"),
        (swap("gain", lambda f, name: f.__setitem__(name, h5py.ExternalLink("other.h5", "/"))), "a link"),
        (swap("gain/xi", lambda f, name: f.__setitem__(name, h5py.SoftLink("/gain/gamma"))), "a link"),
        (swap("gain/xi", lambda f, name: f.create_dataset(name, 4, "f4", external="other")), "another file"),
        (swap("gain/xi", virtual), "another file"),
        (swap("gain/xi", lambda f, name: f.create_dataset(name, 4, "f4", compression="lzf")), "plug-in"),
        (
            swap("gain/values", lambda f, name: f.create_dataset(name, (10**6,) * 2, "f4", chunks=True)),
            "64 MiB",
        ),
    ],
)
def test_a_wrong_file_with_a_right_checksum_is_refused(path, edit, message):
    with pytest.raises(gt.GaintablesError, match=message) as caught:
        gt.load(edited(path, edit))
    assert str(path) in str(caught.value)


@pytest.mark.parametrize("note", [[1, 2], None, np.nan])
def test_a_note_that_would_not_load_is_not_saved(tmp_path, small_table, note):
    with pytest.raises(gt.GaintablesError, match="'loss' is neither text nor a number"):
        replace(small_table, notes={"loss": note}).save(tmp_path / "table.h5")
    assert not list(tmp_path.iterdir())


def test_what_is_not_a_table_is_refused(tmp_path):
    h5py.File(tmp_path / "foreign.h5", "w").close()
    (tmp_path / "empty.h5").touch()
    with (tmp_path / "huge.h5").open("wb") as file:
        file.truncate(2**27)
    cases = {
        "foreign.h5": "not a gaintables",
        "empty.h5": "not a gaintables",
        "huge.h5": "64 MiB",
        ".": "no table",
    }
    for name, message in cases.items():
        with pytest.raises(gt.GaintablesError, match=message):
            gt.load(tmp_path / name)
    with pytest.raises(gt.GaintablesError, match=r"one of .*l-lsa"):
        gt.load("lsa")
    with pytest.raises(gt.GaintablesError, match="limited to 4,194,304 cells"):
        Table("vast", "dft", Axis(-60, 60, 10), Axis(-60, 60, 10), np.ones((2, 2)))


def test_verify_says_what_it_checked(path, tmp_path, small_table, small_binary):
    small_binary.save(tmp_path / "binary.h5")
    replace(small_table, notes={"credit": "fitted"}).save(tmp_path / "fitted.h5")
    headings = [line.split(":")[0] for line in gt.verify(path, samples=4)]
    assert headings == ["checksum and format", "nodes", "midpoints"]
    heading, worst = re.match(r"(.*): within (\S+) dB", gt.verify(tmp_path / "binary.h5")[-1]).groups()
    assert heading == "continuous table's midpoints"
    assert float(worst) == pytest.approx(small_binary.continuous.notes["worst_error_db"], rel=0.05)
    assert "not checked" in gt.verify(tmp_path / "fitted.h5")[-1]


def scale(name, index, factor):
    return lambda file: assign(name, index, file[name][index] * factor)(file)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (scale("gain/values", (5, 7), 1 + 3e-7), "a node is wrong at xi = "),
        (scale("patch_gain/values", -2, 1 + 3e-7), "a node is wrong"),
        (lambda f: f.attrs.modify("estimator", "l-stsa"), "a node is wrong"),
        (lambda f: f.__delitem__("patch_shape"), "past the tolerance"),
        (lambda f: f.attrs.modify("parameters", "{"), "JSON"),
    ],
)
def test_verify_finds_one_wrong_value(path, edit, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.verify(edited(path, edit), samples=2)


def test_verify_finds_a_shifted_threshold(path, small_binary):
    small_binary.save(path)
    with pytest.raises(gt.GaintablesError, match="a decision is wrong"):
        gt.verify(edited(path, scale("lower/values", ..., 1.02)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda f: scale("lower/values", np.argmax(f["lower/values"][:] > 0.3), 1.1)(f),
            "a decision is wrong",
        ),
        (lambda f: f.attrs.modify("floor", 0.2), "floor is"),
    ],
)
def test_verify_finds_one_wrong_threshold_or_floor(path, small_binary, edit, message):
    small_binary.save(path)
    with pytest.raises(gt.GaintablesError, match=message):
        gt.verify(edited(path, edit), samples=1)


@pytest.mark.parametrize("samples", [0, 2.5, 10**6])
def test_verify_refuses_a_wrong_number_of_samples(samples):
    with pytest.raises(gt.GaintablesError, match="samples must be"):
        gt.verify("em-lsa", samples=samples)
