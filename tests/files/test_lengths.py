"""No audio goes unread without a word, and no input is replaced when some did."""

import os
import struct
import warnings

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import gaintables as gt
from gaintables.errors import AudioWarning
from gaintables.files import read_audio
from tests.files.support import RATE, agreement_db, ffmpeg, names, needs, noisy, write

pytestmark = pytest.mark.filterwarnings("error::gaintables.errors.AudioWarning")

LIST = b"LIST\x12\0\0\0INFOINAM\6\0\0\0Take1\0"
ID3V1 = b"TAGTake 1".ljust(128, b"\0")


def unfinished(path, audio, subtype, stated):
    """What a killed recorder leaves: the header of its first `stated` samples, and then all of them."""
    early, whole = (write(path, part, subtype).read_bytes() for part in (audio[:stated], audio))
    ends = {".aiff": (b"SSND", 16), ".caf": (b"data", 16), ".w64": (b"data", 24), ".au": (b".snd", 24)}
    label, size = ends.get(path.suffix, (b"data", 8))
    header = whole.index(label) + size
    path.write_bytes(early[:header] + whole[header:])
    return whole


@pytest.mark.parametrize("stated", [0, 1024])
@pytest.mark.parametrize(
    ("suffix", "subtype"),
    [
        *[(suffix, "PCM_16") for suffix in ("wav", "rf64", "w64", "aiff", "au", "caf")],
        *[("wav", subtype) for subtype in ("ULAW", "PCM_24", "FLOAT", "IMA_ADPCM", "GSM610")],
        *[("aiff", "FLOAT"), ("aiff", "IMA_ADPCM"), ("caf", "PCM_24")],
    ],
)
def test_unfinished_header_gives_all_the_audio_in_place(tmp_path, suffix, subtype, stated):
    whole = unfinished(path := tmp_path / f"a.{suffix}", noisy(), subtype, stated)
    (finished := tmp_path / f"finished.{suffix}").write_bytes(whole)
    expected = soundfile.read(finished)[0]
    # Decoders of ADPCM round differently.
    assert agreement_db(expected, read_audio(path)[0]) > (25 if "ADPCM" in subtype else 120)
    gt.enhance_file(path, path, force=True)
    assert soundfile.info(path).frames == len(expected)


@given(st.integers(0, 2000), st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "ALAW"]), st.booleans())
def test_any_stale_length_with_or_without_a_chunk_after_the_audio(tmp_path_factory, stated, subtype, tagged):
    path = tmp_path_factory.getbasetemp() / "stale.wav"
    expected = soundfile.read(write(path, noisy(2200), subtype), dtype="float32")[0]
    unfinished(path, noisy(2200), subtype, stated)
    path.write_bytes(path.read_bytes() + LIST * tagged)
    np.testing.assert_array_equal(read_audio(path)[0], expected)


@pytest.mark.parametrize(
    "ending", [LIST, ID3V1, LIST + ID3V1, bytes(5000), b"\n", LIST[:-4], LIST + bytes(99)]
)
@pytest.mark.parametrize("pad", [b"", b"\0"])
def test_what_follows_the_audio_is_not_taken_for_audio(tmp_path, ending, pad):
    path = write(tmp_path / "a.wav", noisy(1001), "PCM_U8")
    expected = soundfile.read(path)[0]
    path.write_bytes(path.read_bytes()[: 44 + 1001] + pad + ending)
    np.testing.assert_array_equal(read_audio(path)[0], expected)


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "caf", "flac"])
def test_joined_files_give_both(tmp_path, suffix):
    parts = noisy(9001), noisy(7000, seed=1)
    content = b"".join(write(tmp_path / f"a.{suffix}", part).read_bytes() for part in parts)
    (tmp_path / f"a.{suffix}").write_bytes(content)
    np.testing.assert_array_equal(read_audio(tmp_path / f"a.{suffix}")[0], np.concatenate(parts) / 32768)


def test_joined_wavs_without_lengths_and_with_different_rates(tmp_path):
    content = bytearray(write(path := tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    path.write_bytes(content * 2)
    np.testing.assert_array_equal(read_audio(path)[0], np.tile(noisy(), 2) / 32768)
    path.write_bytes(content + write(path, rate=8000).read_bytes())
    with pytest.raises(gt.GaintablesError, match="differ in rate"):
        read_audio(path)


@pytest.mark.parametrize(("suffix", "subtype"), [("ogg", "VORBIS"), ("ogg", "OPUS"), ("mp3", None)])
def test_joined_parts_that_differ_get_the_richest_format(tmp_path, suffix, subtype):
    path, tone = tmp_path / f"a.{suffix}", 0.3 * np.sin(2 * np.pi * 10_000 * np.arange(96_000) / 48_000)
    first = write(path, noisy(), subtype).read_bytes()
    path.write_bytes(first + write(path, np.c_[tone, 0 * tone], subtype, 48_000).read_bytes())
    audio, rate = read_audio(path)
    assert (rate, audio.shape[1]) == (48_000, 2)
    assert len(audio) == pytest.approx(3 * rate, abs=0 if suffix == "ogg" else 0.2 * rate)
    assert audio[-60_000:-12_000].std(axis=0) == pytest.approx([tone.std(), 0], abs=0.02)


@pytest.mark.parametrize("length", [1, 3000, 16_000, 16_001])
def test_vorbis_that_fits_one_page_keeps_its_length(tmp_path, length):
    path = write(tmp_path / "a.ogg", noisy(length), rate=48_000)
    assert agreement_db(soundfile.read(path)[0], read_audio(path)[0]) > 100


def test_flac_that_understates_its_length(tmp_path):
    content = bytearray(write(path := tmp_path / "a.flac").read_bytes())
    content[22:26] = (1000).to_bytes(4)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path)[0], noisy() / 32768)


@pytest.mark.parametrize("suffix", ["flac", "ogg", "mp3"])
def test_hole_is_called_a_hole_and_the_input_is_not_replaced(tmp_path, suffix):
    content = bytearray(write(path := tmp_path / f"a.{suffix}", noisy(12 * RATE)).read_bytes())
    whole, _ = read_audio(path)
    content[len(content) // 2 : len(content) // 2 + 4000] = bytes(4000)
    path.write_bytes(content)
    with pytest.warns(AudioWarning) as caught:
        audio, _ = read_audio(path)
    assert "has a hole at" in str(caught[0].message)
    assert not any("cut off" in str(warning.message) for warning in caught)
    if suffix == "mp3":  # it has no clock, so the hole's length is judged by its bytes
        assert len(audio) == pytest.approx(len(whole), abs=0.2 * RATE)
    else:
        assert len(audio) == len(whole)
        np.testing.assert_allclose(audio[-RATE:], whole[-RATE:], atol=1e-6)
    with pytest.raises(gt.GaintablesError, match="would lose"):
        gt.enhance_file(path, path, force=True)
    assert (names(tmp_path), path.read_bytes()) == ([path.name], content)


@needs("ffmpeg")
@pytest.mark.parametrize("suffix", ["wav", "m4a", "mka", "ogg", "mp3", "flac"])
def test_bytes_that_went_unread_are_reported_and_kept(tmp_path, suffix):
    (folder := tmp_path / "in").mkdir()
    ffmpeg("-i", write(tmp_path / "a.wav"), path := folder / f"a.{suffix}")
    content, unknown = (
        path.read_bytes(),
        np.random.default_rng(0).integers(1, 128, 30_000, np.uint8).tobytes(),
    )
    content += {"wav": LIST + unknown, "m4a": (30_008).to_bytes(4) + b"mdat" + unknown}.get(suffix, unknown)
    path.write_bytes(content)
    with pytest.warns(AudioWarning, match="could not be read"):
        gt.enhance_file(path, tmp_path / "b.wav")
    assert "would lose" in gt.enhance_folder(folder, folder, force=True).failed[path]
    assert path.read_bytes() == content


def test_long_comment_does_not_hide_a_cut(tmp_path):
    content = write(path := tmp_path / "a.wav").read_bytes()
    comment = b"LIST" + struct.pack("<I", 9012) + b"INFOICMT" + struct.pack("<I", 9000) + b"x" * 9000
    path.write_bytes(content[:36] + comment + content[36:-RATE])
    with pytest.warns(AudioWarning, match=r"cut off.*0\.50 s"):
        read_audio(path)


@given(
    st.sampled_from(["wav", "w64", "aiff", "caf", "ogg"]),
    st.integers(4, 70),
    st.binary(min_size=1, max_size=4),
)
def test_damaged_header_gives_audio_or_a_plain_error(tmp_path_factory, suffix, place, damage):
    path = write(tmp_path_factory.getbasetemp() / f"damaged.{suffix}", noisy(500))
    with path.open("rb+") as file:
        os.pwrite(file.fileno(), damage, place)
    with warnings.catch_warnings(action="ignore"):
        try:
            assert read_audio(path)[0].size < 20_000
        except gt.GaintablesError as error:
            assert path.name in str(error)


def test_known_cases(shared, tmp_path):
    for name in ["unfinished.wav", "unfinished.aiff", "unfinished.au", "unfinished.caf", "two-end-flags.ogg"]:
        gt.enhance_file(shared / "cases" / name, tmp_path / name)
        assert soundfile.info(tmp_path / name).duration == 4
    gt.enhance_file(shared / "cases/mp3-inside.wav", tmp_path / "mp3.wav")
    assert soundfile.info(tmp_path / "mp3.wav").duration == pytest.approx(4.07, abs=0.04)
    gt.enhance_file(shared / "cases/short-peak-chunk.wav", tmp_path / "float.wav")
    assert np.abs(soundfile.read(tmp_path / "float.wav")[0]).max() == pytest.approx(2, abs=0.2)
    with pytest.warns(AudioWarning, match=r"a hole at .* 1\.02 s of silence"):
        assert len(read_audio(shared / "cases/gap.mkv")[0]) == 4 * RATE
    gt.enhance_file(shared / "cases/centre-only-5.1.flac", tmp_path / "centre.opus")
    assert soundfile.read(tmp_path / "centre.opus")[0].std(axis=0).argmax() == 1  # Ogg's place for the centre
    late, whole = (read_audio(shared / "cases" / name)[0] for name in ("late-track.mp4", "unfinished.wav"))
    assert agreement_db(whole, late[RATE // 2 :][: len(whole)]) > 15


def test_pictures_in_the_tags_of_joined_mp3s_are_not_taken_for_audio(tmp_path):
    picture = np.random.default_rng(0).bytes(50_000)
    id3 = b"ID3\3\0\0\0\3\6\x5aAPIC" + len(picture).to_bytes(4) + bytes(2) + picture
    item = struct.pack("<II", len(picture), 2) + b"Cover Art (Front)\0" + picture
    ape = item + b"APETAGEX" + struct.pack("<IIII8x", 2000, len(item) + 32, 1, 0)
    one, _ = read_audio(path := write(tmp_path / "a.mp3"))
    path.write_bytes((id3 + path.read_bytes()) * 2 + ape + ID3V1)
    np.testing.assert_array_equal(read_audio(path)[0], np.tile(one, 2))
    gt.enhance_file(path, path, force=True)
    assert path.read_bytes().startswith(id3) and path.read_bytes().endswith(ape + ID3V1)


@pytest.mark.parametrize("suffix", ["au", "aiff", "caf", "voc"])
@pytest.mark.parametrize("length", [1, 50_000])
def test_short_and_long_files_of_other_containers(tmp_path, suffix, length):
    gt.enhance_file(path := write(tmp_path / f"a.{suffix}", noisy(length)), path, force=True)
    assert len(read_audio(path)[0]) == length


def test_audio_after_a_tag_or_a_misstated_chunk_is_found(tmp_path):
    content = write(path := tmp_path / "a.wav").read_bytes()
    path.write_bytes(content + b"ID3\3\0\0\0\0\0\x50" + bytes(80) + content)
    np.testing.assert_array_equal(read_audio(path)[0], np.tile(noisy(), 2) / 32768)
    path.write_bytes(content[:36] + b"LIST\4\0\0\0INFO" + b"\xff" * 11 + content[36:])
    np.testing.assert_array_equal(read_audio(path)[0], noisy() / 32768)
