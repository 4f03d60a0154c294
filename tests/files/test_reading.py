import os

import numpy as np
import pytest
import soundfile

from gaintables.errors import AudioWarning, GaintablesError
from gaintables.files import enhance_file, find_audio, read_audio
from gaintables.files.reading.opening import open_source
from gaintables.files.source import BLOCK_SAMPLES
from tests.files.support import RATE, agreement_db, ffmpeg, names, needs, noisy, write

pytestmark = pytest.mark.filterwarnings("error::gaintables.errors.AudioWarning")


def cut(path, fraction=0.7):
    os.truncate(path, int(path.stat().st_size * fraction))
    return path


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("length", [0, 1, BLOCK_SAMPLES + 5])
def test_read_audio_gives_float32_at_unit_scale(tmp_path, channels, length):
    audio = noisy(length, channels)
    samples, rate = read_audio(write(tmp_path / "a.wav", audio))
    assert (samples.dtype, rate) == (np.float32, RATE)
    np.testing.assert_array_equal(samples, audio / 32768)


def test_mp3_in_blocks_equals_mp3_in_one_read(tmp_path):
    path = write(tmp_path / "a.mp3", noisy(2 * BLOCK_SAMPLES))
    assert agreement_db(soundfile.read(path)[0], read_audio(path)[0]) > 100


@pytest.mark.parametrize("name", ["a.wav", "a.au", "a.mp3", "a.m4a", "a.flac"])
@pytest.mark.parametrize("content", [None, b"", b"Minutes of the meeting.\n" * 99, b"RIFF\x24\0\0\0WAVEfmt "])
def test_what_is_not_audio_is_an_error_that_leaves_nothing(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(FileNotFoundError if content is None else GaintablesError, match=name):
        enhance_file(tmp_path / name, tmp_path / "out.wav")
    assert set(names(tmp_path)) <= {name}


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "au", "caf", "sph", "flac", "mp3", "ogg"])
def test_cut_off_recording_gives_what_is_there_and_a_warning(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", noisy(6 * RATE), format="NIST" if suffix == "sph" else None)
    whole, _ = read_audio(path)
    with pytest.warns(AudioWarning, match=f"a.{suffix} is cut off"):
        part, _ = read_audio(cut(path))
    assert 0.5 < len(part) / len(whole) < 0.75
    np.testing.assert_allclose(part, whole[: len(part)], atol=1e-6)
    with pytest.warns(AudioWarning, match="cut off"):
        enhance_file(path, tmp_path / "out.wav")
    assert soundfile.info(tmp_path / "out.wav").frames == len(part)


def test_header_without_its_audio_is_an_error(tmp_path):
    os.truncate(write(tmp_path / "a.wav"), 44)
    with pytest.raises(GaintablesError, match="before its first sample"):
        enhance_file(tmp_path / "a.wav", tmp_path / "out.wav")
    assert names(tmp_path) == ["a.wav"]


@pytest.mark.parametrize(
    ("riff", "data"), [(0, 0), (36, 0), (2**32 - 1, 2**32 - 1), (0x7FFFF024, 0x7FFFF000)]
)
def test_wav_whose_header_was_never_finished_is_read_to_its_end(tmp_path, riff, data):
    content = bytearray(write(tmp_path / "a.wav").read_bytes())
    content[4:8], content[40:44] = riff.to_bytes(4, "little"), data.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav")[0], noisy() / 32768)


def test_wav_whose_size_has_wrapped_round_keeps_its_length(tmp_path):
    path = write(tmp_path / "sparse.wav")
    os.truncate(path, path.stat().st_size + 2**32)
    with open_source(path) as source:
        assert source.length == RATE + 2**31


@needs("ffmpeg")
def test_flac_of_unknown_length(tmp_path):
    (tmp_path / "a.flac").write_bytes(ffmpeg("-i", write(tmp_path / "a.wav"), "-f", "flac", "-"))
    np.testing.assert_array_equal(read_audio(tmp_path / "a.flac")[0], noisy() / 32768)


@needs("ffmpeg")
@pytest.mark.parametrize("order", [1, -1])
def test_mp3_that_does_not_state_its_length_is_read_in_full(tmp_path, order):
    source = write(tmp_path / "a.wav", np.concatenate([noisy(2 * RATE), noisy(4 * RATE) // 3000])[::order])
    ffmpeg("-i", source, "-q:a", "2", "-write_xing", "0", tmp_path / "a.mp3")
    assert len(read_audio(tmp_path / "a.mp3")[0]) == pytest.approx(6 * RATE, abs=2400)


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_joined_files_are_read_in_full(tmp_path, suffix):
    parts = [write(tmp_path / f"{seed}.{suffix}", noisy(3 * RATE, seed=seed)).read_bytes() for seed in (0, 1)]
    (joined := tmp_path / f"joined.{suffix}").write_bytes(b"".join(parts))
    assert len(read_audio(joined)[0]) == pytest.approx(6 * RATE, abs=4000)


@needs("ffmpeg")
class TestPyAV:
    def test_sound_track_of_a_video(self, tmp_path):
        audio = noisy(5 * RATE, 2)
        picture = ["-f", "lavfi", "-i", "color=s=16x16:d=6:r=2"]
        sound = ["-i", write(tmp_path / "a.wav", audio), "-c:a", "flac", "-metadata", "title=Tōkyō"]
        ffmpeg(*picture, *sound, "-c:v", "mpeg4", tmp_path / "a.mkv")
        np.testing.assert_array_equal(read_audio(tmp_path / "a.mkv")[0], audio / 32768)
        enhance_file(tmp_path / "a.mkv", tmp_path / "out.flac")
        with soundfile.SoundFile(tmp_path / "out.flac") as out:
            assert (out.frames, out.channels, out.subtype, out.title) == (len(audio), 2, "PCM_16", "Tōkyō")

    def test_m4a_stays_aligned_and_a_cut_one_warns(self, tmp_path):
        audio, path = noisy(4 * RATE), tmp_path / "a.m4a"
        ffmpeg("-i", write(tmp_path / "a.wav", audio), "-movflags", "faststart", path)
        whole, _ = read_audio(path)
        assert 0 <= len(whole) - len(audio) < 1024
        assert agreement_db(audio / 32768, whole[: len(audio)]) > 15
        with pytest.warns(AudioWarning, match="cut off"):
            assert 2 * RATE < len(read_audio(cut(path))[0]) < 3 * RATE

    def test_a_tag_that_is_not_utf8(self, tmp_path):
        ffmpeg(
            "-i",
            write(tmp_path / "a.wav", noisy(RATE)),
            "-metadata",
            "title=caf_",
            path := tmp_path / "a.m4a",
        )
        path.write_bytes(path.read_bytes().replace(b"caf_", b"caf\xe9"))
        enhance_file(path, tmp_path / "out.flac")
        with soundfile.SoundFile(tmp_path / "out.flac") as out:
            assert out.title == "café"

    def test_silent_film(self, tmp_path):
        ffmpeg("-f", "lavfi", "-i", "color=s=16x16:d=1:r=2", "-c:v", "mpeg4", tmp_path / "a.mp4")
        with pytest.raises(GaintablesError, match="no sound track"):
            read_audio(tmp_path / "a.mp4")

    @pytest.mark.parametrize(
        ("name", "text"),
        [
            ("list.m4a", "ffconcat version 1.0\nfile a.aac\n"),
            ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.aac\n#EXT-X-ENDLIST\n"),
        ],
    )
    def test_playlists_are_not_followed(self, tmp_path, name, text):
        ffmpeg("-i", write(tmp_path / "a.wav"), tmp_path / "a.aac")
        assert len(read_audio(tmp_path / "a.aac")[0]) >= RATE
        (tmp_path / name).write_text(text)
        with pytest.raises(GaintablesError, match="not audio"):
            read_audio(tmp_path / name)

    def test_name_that_looks_like_a_protocol_names_that_file(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        write(tmp_path / "b.flac", noisy(99))
        for name in "file:b.flac", "concat:b.flac|b.flac", "subfile,,start,0,end,0,,:b.flac":
            (tmp_path / name).write_bytes(write(tmp_path / "a.flac").read_bytes() * 2)
            assert len(read_audio(name)[0]) == 2 * RATE


def test_find_audio(tmp_path):
    wanted = ["B.WAV", "a/[1] é.flac", "a/film.mp4", "z.wav/inner.ogg"]
    for name in [*wanted, "._B.WAV", ".trash/old.wav", "notes.txt"]:
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    write(tmp_path / "elsewhere/x.wav")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "in")
    os.mkfifo(tmp_path / "in/would-block.wav")
    assert find_audio(tmp_path / "in") == sorted(tmp_path / "in" / name for name in [*wanted, "linked/x.wav"])
    with pytest.raises(GaintablesError, match="not a folder"):
        find_audio(tmp_path / "missing")
