"""Each channel keeps its loudspeaker, as ffmpeg sees it."""

from functools import cache

import numpy as np
import pytest

import gaintables as gt
from gaintables.errors import AudioWarning
from gaintables.files import read_audio
from tests.files.support import decoded, ffmpeg, needs, probe, write

pytestmark = needs("ffmpeg")

COUNTS = {"3.0": 3, "2.1": 3, "4.0": 4, "quad": 4, "5.0": 5, "5.1": 6, "5.1(side)": 6, "6.1": 7, "7.1": 8}


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    @cache
    def make(layout, suffix):
        """A file whose channel n holds 40 + 10 n Hz, which is low enough for an LFE channel."""
        time = np.arange(24_000)[:, None] / 48_000
        audio = 0.2 * np.sin(2 * np.pi * time * (40 + 10 * np.arange(COUNTS[layout])))
        audio.astype("<f4").tofile(raw := tmp_path_factory.mktemp("tones") / "a")
        shape = ["-f", "f32le", "-ar", 48_000, "-ac", COUNTS[layout], "-channel_layout", layout]
        ffmpeg(*shape, "-i", raw, path := raw.with_suffix(f".{suffix}"))
        return path

    return make


def order(audio):
    return [(int(peak) - 40) / 10 for peak in np.abs(np.fft.rfft(audio, 48_000, axis=0)).argmax(axis=0)]


@pytest.mark.parametrize(
    ("layout", "old", "new"),
    [
        *[("5.1", "wav", new) for new in ("ogg", "opus", "flac", "aiff", "caf", "w64", "m4a", "mov", "mka")],
        *[("5.1", old, "wav") for old in ("ogg", "opus", "m4a")],
        *[("7.1", "wav", new) for new in ("aiff", "caf", "mov")],
        *[(layout, "flac", "ogg") for layout in ("3.0", "quad", "5.0", "6.1", "7.1")],
        *[
            ("2.1", "wav", "flac"),
            ("4.0", "flac", "wav"),
            ("5.1(side)", "ac3", "rf64"),
            ("7.1", "ogg", "opus"),
        ],
    ],
)
def test_speakers_are_kept(tmp_path, tones, layout, old, new):
    gt.enhance_file(tones(layout, old), target := tmp_path / f"b.{new}", max_attenuation_db=1)
    outputs = "-f", "framecrc", "-", "-f", "f32le", tmp_path / "samples"
    summary = ffmpeg("-guess_layout_max", 0, "-i", target, *outputs)
    assert f"#channel_layout_name 0: {layout}\n" in summary.decode()
    assert order(read_audio(target)[0]) == list(range(COUNTS[layout]))
    assert order(np.fromfile(outputs[-1], "<f4").reshape(-1, COUNTS[layout])) == list(range(COUNTS[layout]))


@pytest.mark.parametrize("suffix", ["ogg", "opus"])
def test_side_surrounds_go_into_ogg_and_other_speakers_are_refused(tmp_path, tones, suffix):
    gt.enhance_file(tones("5.1(side)", "flac"), target := tmp_path / f"b.{suffix}", max_attenuation_db=1)
    assert order(decoded(target, 6)) == list(range(6))
    with pytest.raises(gt.GaintablesError, match="FL FR LFE, which Ogg lacks"):
        gt.enhance_file(tones("2.1", "wav"), tmp_path / f"c.{suffix}")


def test_speakers_that_a_format_cannot_name_give_a_warning(tmp_path, tones):
    with pytest.warns(AudioWarning, match="no place for the loudspeakers"):
        gt.enhance_file(tones("2.1", "wav"), tmp_path / "b.au")


def test_pipe_has_the_speakers(tmp_path, tones, capfdbinary):
    gt.enhance_file(tones("5.0", "ogg"), "-", max_attenuation_db=1)
    (piped := tmp_path / "b.wav").write_bytes(capfdbinary.readouterr().out)
    assert probe(piped)["streams"][0]["channel_layout"] == "5.0"
    assert order(decoded(piped, 5)) == list(range(5))


def test_caf_in_film_order_is_put_in_wavs(tmp_path, tones):
    content = bytearray(tones("5.1", "caf").read_bytes())
    tag = content.index(b"chan") + 12
    content[tag : tag + 4] = (123 << 16 | 6).to_bytes(4)  # kAudioChannelLayoutTag_MPEG_5_1_C: L C R Ls Rs LFE
    (tmp_path / "a.caf").write_bytes(content)
    assert order(read_audio(tmp_path / "a.caf")[0]) == [0, 2, 1, 5, 3, 4]


@pytest.mark.parametrize("suffix", ["wav", "aiff", "caf", "mka", "opus"])
def test_microphones_without_speakers_keep_their_order(tmp_path, suffix):
    audio = 0.2 * np.sin(2 * np.pi * np.arange(48_000)[:, None] / 48_000 * (40 + 10 * np.arange(10)))
    source = write(tmp_path / "a.wav", audio, rate=48_000)
    gt.enhance_file(source, target := tmp_path / f"b.{suffix}", max_attenuation_db=1)
    assert order(decoded(target, 10)) == list(range(10))
