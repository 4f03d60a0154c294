import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gaintables as gt
from gaintables.errors import AudioWarning
from gaintables.files import find_audio, read_audio
from gaintables.storage.opening import locate
from tests.files.support import (
    RATE,
    assert_within_a_step,
    ffmpeg,
    needs,
    noisy,
    read_int16,
    run,
    start,
    wait_until,
    write,
)

NAMES = ["a.wav", "deep/er/b.flac", "with space/é [red].wav"]


@pytest.fixture
def source(tmp_path):
    for seed, name in enumerate(NAMES):
        write(tmp_path / "in" / name, noisy(seed=seed))
    return tmp_path / "in"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out"


def assert_enhanced_once(folder):
    assert find_audio(folder) == [folder / name for name in NAMES]
    for seed, name in enumerate(NAMES):
        assert_within_a_step(read_int16(folder / name), gt.enhance(noisy(seed=seed), RATE))


def counts(report):
    return len(report.done), len(report.skipped), len(report.failed)


def test_tree_is_kept_and_a_second_run_does_only_what_is_missing(source, target):
    assert gt.enhance_folder(source, target).done == [source / name for name in NAMES]
    (target / "a.wav").unlink()
    with ThreadPoolExecutor(1) as executor:
        report = gt.enhance_folder(source, target, executor=executor)
    assert (report.done, counts(report)) == ([source / "a.wav"], (1, 2, 0))
    assert_enhanced_once(target)


def test_command_lists_failures_as_typed_and_does_the_rest(source, target):
    (source / "bad é [bold]\x1b.wav").write_text("not audio")
    (source / "gone.wav").symlink_to("nowhere")
    result = run("enhance", source, target)
    assert (result.returncode, result.stdout) == (1, b"3 enhanced, 0 already done, 2 failed\n")
    bad, gone = result.stderr.splitlines()
    assert "bad é [bold]\\x1b.wav" in bad
    assert gone.endswith("gone.wav: No such file or directory")
    assert_enhanced_once(target)


@pytest.mark.parametrize("changed", ["in", "out"])
def test_other_bytes_of_the_same_size_and_time_are_not_taken_for_done(tmp_path, source, target, changed):
    gt.enhance_folder(source, target)
    before = (path := tmp_path / changed / "a.wav").stat()
    os.utime(write(path, noisy(seed=9)), ns=(before.st_atime_ns, before.st_mtime_ns))
    kept = (target / "a.wav").read_bytes()
    report = gt.enhance_folder(source, target)
    assert counts(report) == (0, 2, 1)
    assert "force=True" in report.failed[source / "a.wav"]
    assert (target / "a.wav").read_bytes() == kept
    assert counts(gt.enhance_folder(source, target, force=True)) == (1, 2, 0)
    assert_within_a_step(read_int16(target / "a.wav"), gt.enhance(read_int16(source / "a.wav"), RATE))


@pytest.mark.parametrize(
    "change", [{"method": "n-lsa"}, {"max_attenuation_db": 6}, {"link_channels": True}, {"noise": noisy()}]
)
def test_other_settings_are_not_taken_for_done(source, target, change):
    gt.enhance_folder(source, target)
    assert counts(gt.enhance_folder(source, target, **change)) == (0, 0, 3)


@pytest.mark.parametrize("as_method", [Path, gt.Method])
def test_other_table_under_the_same_name_is_not_taken_for_done(tmp_path, source, target, as_method):
    table = tmp_path / "mine.h5"
    for name, expected in ("em-lsa", (3, 0, 0)), ("em-lsa", (0, 3, 0)), ("sg-lsa", (0, 0, 3)):
        shutil.copy(locate(name), table)
        assert counts(gt.enhance_folder(source, target, as_method(table))) == expected


def test_output_inside_the_input_is_not_enhanced_again(source):
    assert counts(gt.enhance_folder(source, source / "clean")) == (3, 0, 0)
    assert counts(gt.enhance_folder(source, source / "clean")) == (0, 3, 0)
    assert_enhanced_once(source / "clean")


def test_in_place_needs_force_and_happens_once(source):
    with pytest.raises(gt.GaintablesError, match="is the input"):
        gt.enhance_folder(source, source)
    assert counts(gt.enhance_folder(source, source, force=True)) == (3, 0, 0)
    assert counts(gt.enhance_folder(source, source, force=True)) == (0, 3, 0)
    assert_enhanced_once(source)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in find_audio(folder)}


@needs("ffmpeg")
def test_in_place_converts_a_file_once_whatever_the_settings(tmp_path, source):
    for name in ("a.wv", "m.wv"):
        ffmpeg("-i", write(tmp_path / "x.wav", noisy(seed=ord(name[0]))), source / name)
    assert counts(gt.enhance_folder(source, source, force=True)) == (5, 0, 0)
    first = contents(source)
    assert first.keys() == {*NAMES, "a.wv", "a.wv.wav", "m.wv", "m.wav"}
    report = gt.enhance_folder(source, source / "deep/..", force=True)
    assert (counts(report), contents(source)) == ((0, 5, 0), first)
    assert list(report.ignored) == [source / "a.wv.wav", source / "m.wav"]

    gt.enhance_folder(source, source, max_attenuation_db=6, force=True)
    assert contents(source).keys() == first.keys()
    expected = gt.enhance(noisy(seed=ord("m")), RATE, max_attenuation_db=6)
    assert_within_a_step(read_int16(source / "m.wav"), expected)

    # Once its input is gone, an output is the only copy, and a newcomer must not take its name.
    kept = (source / "m.wav").read_bytes()
    ffmpeg("-y", "-i", write(tmp_path / "x.wav", noisy(seed=1)), source / "m.wv")
    assert gt.enhance_folder(source, source, max_attenuation_db=6, force=True).done == [source / "m.wv"]
    assert (source / "m.wav").read_bytes() == kept


def test_an_earlier_runs_outputs_are_not_inputs_unless_their_folder_is_named(source, target):
    gt.enhance_folder(source, source / "clean")
    new = write(source / "clean/new.wav", noisy(seed=9))
    report = gt.enhance_folder(source, source / "gentle", max_attenuation_db=6)
    assert set(report.done) == {new, *(source / name for name in NAMES)}
    assert list(report.ignored) == [source / "clean" / name for name in NAMES]
    assert counts(gt.enhance_folder(source / "clean", target)) == (4, 0, 0)


def test_a_part_that_was_enhanced_in_place_is_still_an_input(source, target):
    gt.enhance_folder(source / "deep", source / "deep", force=True)
    assert counts(gt.enhance_folder(source, target)) == (3, 0, 0)


def test_no_file_is_missing_from_the_report(source, target):
    for name in ("a.txt", "deep/b.TXT", "take.xyz", ".hidden"):
        (source / name).touch()
    os.mkfifo(source / "pipe.wav")
    write(target / "a.wav")
    assert run("enhance", source, target).stderr.splitlines() == [
        f"ignored: {source}/a.txt and 1 more .txt: not known as audio",
        f"ignored: {source}/pipe.wav: not known as audio",
        f"ignored: {source}/take.xyz: not known as audio",
        f"failed: {source}/a.wav: {target}/a.wav exists, and was not made from this input "
        "with these settings: replace it with --force",
    ]


def test_in_place_follows_no_link_out_of_the_folder_and_does_a_linked_file_once(tmp_path, source):
    outside = write(tmp_path / "archive/old.wav")
    kept = outside.read_bytes()
    links = {"file.wav": outside, "folder": outside.parent, "0.wav": "a.wav", "loop.wav": "loop.wav"}
    for name, destination in links.items():
        (source / name).symlink_to(destination)
    report = gt.enhance_folder(source, source, force=True)
    assert list(report.failed) == [source / "file.wav", source / "folder/old.wav", source / "loop.wav"]
    assert (outside.read_bytes(), list(report.ignored)) == (kept, [source / "0.wav"])
    for name in links:
        (source / name).unlink()
    assert_enhanced_once(source)


def test_an_output_is_written_through_a_linked_folder_but_not_over_a_linked_file(tmp_path, source, target):
    outside = write(tmp_path / "disk/old.wav")
    kept = outside.read_bytes()
    write(source / "twin.wav")
    target.mkdir()
    for name, destination in {"a.wav": outside, "deep": outside.parent, "twin.wav": NAMES[2]}.items():
        (target / name).symlink_to(destination)
    assert counts(gt.enhance_folder(source, target, force=True)) == (2, 0, 2)
    assert outside.read_bytes() == kept
    assert (tmp_path / "disk/er/b.flac").exists()


def test_an_ignored_file_is_never_replaced(tmp_path, source):
    gt.enhance_folder(source / "deep", source / "clean")
    kept = (source / "clean/er/b.flac").read_bytes()
    write(source / "in/clean/er/b.flac")
    assert list(gt.enhance_folder(source, tmp_path, force=True).failed) == [source / "in/clean/er/b.flac"]
    assert (source / "clean/er/b.flac").read_bytes() == kept


def test_one_input_never_replaces_another(tmp_path, source):
    write(source / "in/a.wav", noisy(seed=9))
    report = gt.enhance_folder(source, tmp_path, force=True)
    assert list(report.failed) == [source / "in/a.wav"]
    np.testing.assert_array_equal(read_int16(source / "a.wav"), noisy())


@needs("ffmpeg")
def test_names_that_would_collide(tmp_path, target):
    lengths = {"a.wav": 1000, "A.wv": 2000, "b.tta": 3000, "b.wv": 4000}
    for name, length in lengths.items():
        (tmp_path / "in").mkdir(exist_ok=True)
        ffmpeg("-i", write(tmp_path / "x.wav", noisy(length)), tmp_path / "in" / name)
    gt.enhance_folder(tmp_path / "in", target)
    found = {path.name: len(read_audio(path)[0]) for path in find_audio(target)}
    assert found == {"a.wav": 1000, "A.wv.wav": 2000, "b.wav": 3000, "b.wv.wav": 4000}


def test_cut_off_file_is_done_with_a_warning(source, target):
    os.truncate(source / "a.wav", 9000)
    with pytest.warns(AudioWarning, match=r"a\.wav is cut off"):
        assert counts(gt.enhance_folder(source, target)) == (3, 0, 0)


def test_mistakes_are_one_error_and_create_nothing(tmp_path, source, target):
    with pytest.raises(gt.GaintablesError, match="max_attenuation_db"):
        gt.enhance_folder(source, target, max_attenuation_db=-3)
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/a.xyz").touch()
    with pytest.raises(gt.GaintablesError, match=r"no audio.*a\.xyz"):
        gt.enhance_folder(tmp_path / "empty", target)
    assert not target.exists()


def long_clip(seed):
    return np.tile(noisy(seed=seed), 100)


@cache
def enhanced_long_clip(seed):
    return gt.enhance(long_clip(seed), RATE)


@pytest.fixture
def long_files(tmp_path):
    """Enough work that it can be interrupted."""
    for seed in range(8):
        write(tmp_path / f"long/{seed}.wav", long_clip(seed))
    return tmp_path / "long"


def scratch_files(folder):
    return list(folder.glob(".*.part"))


def assert_whole(outputs):
    for output in outputs:
        assert_within_a_step(read_int16(output), enhanced_long_clip(int(output.stem)))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_interrupted_run_leaves_whole_files_and_resumes(long_files, target, ending):
    one_core = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}  # so that some files are done while others wait
    with start("enhance", long_files, target, env=one_core) as process:
        wait_until(lambda: any(target.glob("*.wav")) and scratch_files(target))
        process.send_signal(ending)
        assert process.stderr.read() == b""
    finished = len(find_audio(target))
    assert process.returncode == (-ending if ending == signal.SIGKILL else 128 + ending)
    assert ending == signal.SIGKILL or not scratch_files(target)
    assert counts(gt.enhance_folder(long_files, target)) == (8 - finished, finished, 0)
    assert not scratch_files(target)
    assert_whole(find_audio(target))


def test_dask_cluster_that_loses_a_worker_does_every_file_once(long_files, target):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        start("enhance", long_files, target, "--scheduler", cluster.scheduler_address) as process,
    ):
        workers = {nanny.pid for nanny in cluster.workers.values()}
        writing = []
        wait_until(lambda: writing.extend(scratch_files(target)) or writing)
        victim = int(writing[0].name.split("-")[2])
        assert victim in workers
        os.kill(victim, signal.SIGKILL)
        first_seen = {}
        while process.poll() is None:
            for path in target.glob("*.wav"):
                first_seen.setdefault(path, path.stat().st_ino)
            time.sleep(0.01)
        assert process.returncode == 0, process.stderr.read()
    assert all(path.stat().st_ino == inode for path, inode in first_seen.items())
    assert [path.name for path in find_audio(target)] == [path.name for path in find_audio(long_files)]
    assert not scratch_files(target)
    assert_whole(find_audio(target))


@pytest.mark.parametrize("noise", [None, noisy(seed=7)])
def test_file_does_not_depend_on_the_one_before_it(source, target, noise):
    write(source / "loud.wav", 3 * noisy(2 * RATE + 33) + 999)
    write(source / "stereo.wav", noisy(RATE // 3, 2))
    with ThreadPoolExecutor(1) as executor:
        gt.enhance_folder(source, target, noise=noise, executor=executor)
    for path in find_audio(source):
        expected = gt.enhance(read_int16(path), RATE, noise=noise)
        assert_within_a_step(read_int16(target / path.relative_to(source)), expected)
