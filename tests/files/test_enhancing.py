import csv
import errno
import os
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

import gaintables as gt
from gaintables.files import read_audio
from gaintables.files.formats import BITS, for_encoding
from gaintables.files.source import BLOCK_SAMPLES
from gaintables.files.writing.wav import Header
from gaintables.methods import METHODS
from tests.files.support import (
    RATE,
    agreement_db,
    assert_within_a_step,
    decoded,
    ffmpeg,
    names,
    needs,
    noisy,
    read_int16,
    write,
)

pytestmark = pytest.mark.filterwarnings("error::gaintables.errors.AudioWarning")


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("length", [0, 1, 50, BLOCK_SAMPLES, BLOCK_SAMPLES + 77])
def test_file_equals_the_array_call(tmp_path, length, channels):
    audio = noisy(length, channels)
    gt.enhance_file(write(tmp_path / "a.wav", audio), tmp_path / "out.wav")
    assert_within_a_step(read_int16(tmp_path / "out.wav"), gt.enhance(audio, RATE))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_with_every_option(tmp_path, method):
    audio, noise = noisy(channels=2), noisy(4000, seed=5)
    options = {"max_attenuation_db": 9, "link_channels": True}
    source, noise_file = write(tmp_path / "a.wav", audio), write(tmp_path / "noise.wav", noise)
    gt.enhance_file(source, tmp_path / "out.wav", method, noise=noise_file, **options)
    assert_within_a_step(
        read_int16(tmp_path / "out.wav"), gt.enhance(audio, RATE, method, noise=noise, **options)
    )


def test_noise_at_another_rate_is_refused(tmp_path):
    noise = write(tmp_path / "noise.wav", rate=8000)
    with pytest.raises(gt.GaintablesError, match=r"8000 Hz.*16000 Hz"):
        gt.enhance_file(write(tmp_path / "a.wav"), tmp_path / "out.wav", noise=noise)


def test_public_sample_files(shared, tmp_path):
    with (shared / "formats/manifest.csv").open() as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["libsndfile"] != "cannot read"]
    assert len(rows) == 35
    for row in rows:
        source = shared / "formats" / row["file"]
        gt.enhance_file(source, target := tmp_path / source.name)
        with soundfile.SoundFile(source) as old, soundfile.SoundFile(target) as new:
            shape = [int(row[column]) for column in ("rate", "channels", "frames")]
            assert [new.samplerate, new.channels, new.frames] == shape, source
            # This one's length is no whole number of libsndfile's ADPCM blocks.
            encoding = "WAV/PCM_16" if source.name.startswith("4-bit-ima") else row["libsndfile"]
            assert f"{new.format}/{new.subtype}" == encoding, source
            tags = new.copy_metadata()
            assert all(tags[tag].startswith(text) for tag, text in old.copy_metadata().items()), source
            expected, actual = gt.enhance(old.read(), old.samplerate), new.read()
        if new.subtype.startswith("PCM") or new.subtype in ("FLOAT", "DOUBLE"):
            step = 2.0 ** (1 - BITS.get(new.subtype, 32))
            np.testing.assert_allclose(
                actual,
                expected.clip(-1, 1) if new.subtype in BITS else expected,
                atol=step + 1e-5,
                err_msg=source.name,
            )
        elif len(expected) > 1000:
            assert agreement_db(expected, actual) > 10, source


def test_public_sample_files_that_libsndfile_cannot_read(shared, tmp_path):
    gt.enhance_file(shared / "formats/audio-lena/lena.m4a", tmp_path / "lena.wav")
    assert soundfile.info(tmp_path / "lena.wav").duration == pytest.approx(541184 / 44100, abs=0.05)
    for bits in 36, 45, 53, 64:
        path = shared / f"formats/scipy/test-8000Hz-le-3ch-5S-{bits}bit.wav"
        np.testing.assert_allclose(read_audio(path)[0], wavfile.read(path)[1] / 2**63, atol=1e-7)


@pytest.mark.parametrize(
    ("old_name", "old", "new_name", "new"),
    [
        *[
            ("a.wav", kept, "b.wav", kept)
            for kept in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAW")
        ],
        ("a.wav", "PCM_24", "b.flac", "PCM_24"),
        ("a.wav", "FLOAT", "b.flac", "PCM_24"),
        ("a.wav", "ULAW", "b.flac", "PCM_16"),
        ("a.wav", "IMA_ADPCM", "b.wav", "IMA_ADPCM"),
        ("a.wav", "IMA_ADPCM", "b.aiff", "PCM_16"),
        ("a.wav", "G721_32", "b.wav", "PCM_16"),
        ("a.wav", "PCM_U8", "b.au", "PCM_S8"),
        ("a.caf", "ALAC_16", "b.caf", "ALAC_16"),
        ("a.wav", "GSM610", "b.wav", "GSM610"),
        ("a.wav", "FLOAT", "b.aiff", "FLOAT"),
        ("a.wav", "DOUBLE", "b.caf", "DOUBLE"),
        ("a.flac", "PCM_S8", "b.flac", "PCM_S8"),
        ("a.au", "ULAW", "b.w64", "ULAW"),
        ("a.aiff", "PCM_24", "b.rf64", "PCM_24"),
        ("a.ogg", "OPUS", "b.ogg", "OPUS"),
        ("a.ogg", "VORBIS", "b.wav", "PCM_16"),
        ("a.wav", "PCM_16", "b.OPUS", "OPUS"),
        ("a.wav", "FLOAT", "b.ogg", "VORBIS"),
        ("a.wav", "PCM_16", "b.mp3", "MPEG_LAYER_III"),
        ("a.voc", "PCM_16", "b.voc", "PCM_16"),
    ],
)
def test_length_is_kept_and_so_is_the_encoding_where_it_can_be(tmp_path, old_name, old, new_name, new):
    source = write(tmp_path / old_name, noisy(RATE + 1), old)
    gt.enhance_file(source, tmp_path / new_name)
    assert soundfile.info(tmp_path / new_name).subtype == new
    assert agreement_db(gt.enhance(*read_audio(source)), read_audio(tmp_path / new_name)[0]) > 12


def test_24_bit_keeps_what_lies_below_16_bits(tmp_path):
    source = write(tmp_path / "a.wav", noisy().astype(np.int32) << 4, "PCM_24")
    gt.enhance_file(source, tmp_path / "out.wav")
    expected = gt.enhance(soundfile.read(source)[0], RATE)
    np.testing.assert_allclose(soundfile.read(tmp_path / "out.wav")[0], expected, atol=0.51 * 2**-23)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "aiff"])
def test_tags_are_carried_over(tmp_path, suffix):
    with soundfile.SoundFile(tmp_path / "a.flac", "w", RATE, 1) as file:
        file.title, file.artist, file.license = "Take [2]", "Zoë 東京", "CC0"
        file.write(noisy())
    gt.enhance_file(tmp_path / "a.flac", tmp_path / f"b.{suffix}")
    with soundfile.SoundFile(tmp_path / f"b.{suffix}") as file:
        assert (file.title, file.artist) == ("Take [2]", "Zoë 東京")


@pytest.mark.parametrize(("encoding", "name"), [("FLOAT", "b.flac"), ("ALAW", "b.wav"), ("ULAW", "b.au")])
def test_loud_audio_saturates_and_never_wraps(tmp_path, encoding, name):
    # Taking the noise out of a clipped tone makes it overshoot.
    loud = 2 * np.sin(0.05 * np.arange(RATE)) * (np.arange(RATE) > 8000) + noisy() / 6000
    source = write(tmp_path / "a.wav", loud.clip(-1, 1), encoding)
    gt.enhance_file(source, tmp_path / name, "em-lsa")
    expected = gt.enhance(*read_audio(source), "em-lsa")
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(read_audio(tmp_path / name)[0], expected.clip(-1, 1), atol=0.03)


@pytest.mark.parametrize("suffix", ["flac", "mp3", "ogg", "opus", "m4a", "raw"])
@pytest.mark.parametrize(("peak", "named"), [(4, r"4 \(\+12\.0 dB"), (30_000, r"30000 \(\+89\.5 dB")])
def test_float_that_would_be_clipped_is_refused_with_its_peak(tmp_path, suffix, peak, named):
    audio = noisy(BLOCK_SAMPLES + RATE) / 12_000 * peak
    audio[-5] = peak
    with pytest.raises(gt.GaintablesError, match=f"peaks at {named}.*wav"):
        gt.enhance_file(write(tmp_path / "a.wav", audio, "FLOAT"), tmp_path / f"b.{suffix}")
    assert names(tmp_path) == ["a.wav"]


@pytest.mark.parametrize("suffix", ["wav", "w64", "aiff", "caf", "au", "mov", "mkv"])
def test_float_above_full_scale_is_kept_where_it_can_be(tmp_path, suffix):
    audio = noisy(channels=2).astype(np.float32)
    gt.enhance_file(write(tmp_path / "a.wav", audio, "FLOAT"), tmp_path / f"b.{suffix}")
    assert agreement_db(gt.enhance(audio, RATE), read_audio(tmp_path / f"b.{suffix}")[0]) > 100


@needs("ffmpeg")
@pytest.mark.parametrize("suffix", ["caf", "m4a"])
def test_24_bit_alac_stays_lossless(tmp_path, suffix):
    audio = noisy(RATE + 1, 2).astype(np.int32) * 256 * 201
    source, target = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    ffmpeg("-i", write(tmp_path / "a.wav", audio, "PCM_24"), "-c:a", "alac", source)
    gt.enhance_file(source, target)
    np.testing.assert_allclose(decoded(target, 2), gt.enhance(audio / 2**31, RATE), atol=2**-22)


@needs("ffmpeg")
@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus", "m4a"])
def test_bit_rate_is_the_inputs_or_the_one_asked_for(tmp_path, suffix):
    low, high, target = (tmp_path / f"{name}.{suffix}" for name in ("low", "high", "b"))
    wav = write(tmp_path / "a.wav", noisy(96_000, 2), rate=48_000)
    ffmpeg("-i", wav, "-b:a", "96k", low, "-b:a", "256k", high)
    for source, asked, ratio in (low, None, 1), (high, None, 1), (high, 128, 0.5), (high, 144, 144 / 256):
        gt.enhance_file(source, target, max_attenuation_db=3, bit_rate_kbps=asked, force=True)
        assert target.stat().st_size == pytest.approx(ratio * source.stat().st_size, rel=0.25)


@needs("ffmpeg")
@pytest.mark.parametrize(("old", "new"), [(320, 320), (32, 96)])
def test_another_codec_keeps_a_high_bit_rate_and_raises_a_low_one(tmp_path, old, new):
    ffmpeg(
        "-i", write(tmp_path / "a.wav", noisy(96_000, 2), rate=48_000), "-b:a", f"{old}k", tmp_path / "a.mp3"
    )
    gt.enhance_file(tmp_path / "a.mp3", tmp_path / "b.m4a", max_attenuation_db=3)
    assert (tmp_path / "b.m4a").stat().st_size * 8 / 2000 == pytest.approx(new, rel=0.2)


@pytest.mark.parametrize("text", ["0.25:0.75", ".25:.75"])
def test_noise_may_be_a_time_range_of_the_input(tmp_path, text):
    gt.enhance_file(write(tmp_path / "a.wav"), tmp_path / "b.wav", "em-lsa", noise=text)
    expected = gt.enhance(noisy(), RATE, "em-lsa", noise=noisy()[4000:12_000])
    assert_within_a_step(read_int16(tmp_path / "b.wav"), expected)


def test_range_of_noise_in_a_folder_is_each_files_own(tmp_path):
    clips = {"a.wav": noisy(BLOCK_SAMPLES + RATE), "b.wav": noisy(BLOCK_SAMPLES + RATE, seed=1) // 4}
    for name, audio in clips.items():
        write(tmp_path / "in" / name, audio)
    gt.enhance_folder(tmp_path / "in", tmp_path / "out", "em-lsa", noise="8:")
    for name, audio in clips.items():
        expected = gt.enhance(audio, RATE, "em-lsa", noise=audio[8 * RATE :])
        assert_within_a_step(read_int16(tmp_path / "out" / name), expected)


def test_file_named_like_a_range_wins_and_bad_ranges_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = noisy(4000, seed=7) // 3
    write(tmp_path / "0:1", noise, format="WAV")
    gt.enhance_file(source := write(tmp_path / "a.wav"), "b.wav", "em-lsa", noise="0:1")
    assert_within_a_step(read_int16("b.wav"), gt.enhance(noisy(), RATE, "em-lsa", noise=noise))
    for text, message in ("2:1", "is empty"), ("5:6", "lasts 1.00 s"):
        with pytest.raises(gt.GaintablesError, match=message):
            gt.enhance_file(source, "c.wav", noise=text)


@given(st.floats(width=32, allow_nan=False), st.sampled_from(sorted(BITS)))
def test_quantising_gives_the_nearest_step(value, encoding):
    [stored] = for_encoding(np.float32([value]), encoding)
    step = 2.0 ** (1 - BITS[encoding])
    level = int(stored) / -np.iinfo(stored.dtype).min
    assert level % step == 0
    assert abs(level - min(max(value, -1), 1 - step)) <= step / 2


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_first_bad_sample_is_named_and_the_old_output_survives(tmp_path, value):
    audio = noisy(BLOCK_SAMPLES, 2) / 32768
    audio[100_000, 1] = audio[100_900, 0] = value
    (tmp_path / "out.wav").write_bytes(b"old")
    with pytest.raises(gt.GaintablesError, match=r"sample 100000 of channel 1 in .*a\.wav"):
        gt.enhance_file(write(tmp_path / "a.wav", audio, "DOUBLE"), tmp_path / "out.wav", force=True)
    assert (names(tmp_path), (tmp_path / "out.wav").read_bytes()) == (["a.wav", "out.wav"], b"old")


@pytest.mark.parametrize(
    ("rate", "channels", "length", "name", "message"),
    [
        (RATE, 1, 9, "b.wma", "end its name in .wav"),
        (RATE, 1, 9, "b", "end its name in .wav"),
        (44_100, 1, 9, "b.opus", "44100 Hz"),
        (RATE, 3, 9, "b.mp3", "3 channel"),
        (RATE, 1, 0, "b.flac", "no samples"),
        (5, 1, 9, "b.wav", "a.wav: .*rate"),
        (RATE, 65, 9, "b.wav", "a.wav: .*channels"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, rate, channels, length, name, message):
    with pytest.raises(gt.GaintablesError, match=message):
        gt.enhance_file(write(tmp_path / "a.wav", noisy(length, channels), rate=rate), tmp_path / name)
    assert names(tmp_path) == ["a.wav"]


def test_existing_output_and_the_input_itself_need_force(tmp_path):
    source = write(tmp_path / "a.wav")
    (tmp_path / "link.wav").symlink_to(source)
    (tmp_path / "other.wav").write_bytes(b"old")
    for name, message in ("a.wav", "is the input"), ("link.wav", "is the input"), ("other.wav", "exists"):
        with pytest.raises(gt.GaintablesError, match=f"{message}.*force=True"):
            gt.enhance_file(source, tmp_path / name)
    assert (tmp_path / "other.wav").read_bytes() == b"old"
    gt.enhance_file(source, source, force=True)
    assert_within_a_step(read_int16(source), gt.enhance(noisy(), RATE))


def test_name_that_is_not_utf8(tmp_path):
    source = write(tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    gt.enhance_file(source, target := source.with_suffix(".flac"))
    assert len(read_audio(target)[0]) == RATE


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "m4a", "aiff", "raw"])
@pytest.mark.parametrize("missing", [1, 0.5, 1e-9])
def test_full_disk_at_the_start_the_middle_or_the_last_byte(tmp_path, suffix, missing):
    resource = pytest.importorskip("resource")
    source, target = write(tmp_path / "a.wav"), tmp_path / f"b.{suffix}"
    gt.enhance_file(source, target)
    old = target.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(len(old) * (1 - missing)), limits[1]))
    try:
        with pytest.raises(OSError, match=target.name) as caught:
            gt.enhance_file(source, target, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert (names(tmp_path), target.read_bytes()) == (["a.wav", target.name], old)


def test_wav_of_unknown_length_has_room_to_become_rf64(tmp_path):
    header = Header(RATE, 1, "PCM_16", can_grow=True)
    gt.enhance_file(write(tmp_path / "a.flac"), tmp_path / "b.wav")
    assert (tmp_path / "b.wav").read_bytes().startswith(header.pack(RATE))
    assert len(header.pack(2**31)) == len(header.pack(RATE))


def test_plain_wav_does_not_load_ffmpeg(tmp_path, monkeypatch):
    for module in "av", "gaintables.files.reading.demuxing":
        monkeypatch.setitem(sys.modules, module, None)
    gt.enhance_file(source := write(tmp_path / "a.wav"), tmp_path / "b.wav")
    assert (tmp_path / "b.wav").read_bytes()[:44] == source.read_bytes()[:44]


def test_aiff_past_4_gib_is_refused_before_the_work(tmp_path, monkeypatch):
    header = Header(48_000, 2, "PCM_16", can_grow=True).pack(2**30 + 7)
    (source := tmp_path / "sparse.wav").write_bytes(header)
    os.truncate(source, len(header) + 4 * (2**30 + 7))
    info = soundfile.info(source)
    assert (info.format, info.frames) == ("RF64", 2**30 + 7)
    monkeypatch.setattr("gaintables.files.enhancing._aligned", None)
    with pytest.raises(gt.GaintablesError, match="4 GiB"):
        gt.enhance_file(source, tmp_path / "b.aiff")


def test_memory_is_flat_in_length(tmp_path):
    def peak(seconds):
        source = write(tmp_path / "a.wav", np.tile(noisy(), seconds))
        tracemalloc.start()
        try:
            gt.enhance_file(source, tmp_path / "b.wav", force=True)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(600) < 1.1 * peak(30)
