import csv
import errno
import os
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import gaintables as gt
from gaintables.files import read_audio, writing
from gaintables.files.formats import BITS, BLOCK_SAMPLES, for_encoding
from gaintables.files.pcm import wav_header
from gaintables.methods import METHODS
from tests.files.support import RATE, agreement_db, assert_within_a_step, names, noisy, read_int16, write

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
    pytest.importorskip("av")
    gt.enhance_file(shared / "formats/audio-lena/lena.m4a", tmp_path / "lena.wav")
    assert soundfile.info(tmp_path / "lena.wav").duration == pytest.approx(541184 / 44100, abs=0.05)
    for bits in 36, 45, 53:
        with pytest.raises(gt.GaintablesError, match=f"{bits}bit"):
            read_audio(shared / f"formats/scipy/test-8000Hz-le-3ch-5S-{bits}bit.wav")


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
        ("a.wav", "PCM_U8", "b.aiff", "PCM_16"),  # 8-bit AIFF would gain a sample
        ("a.caf", "ALAC_20", "b.caf", "ALAC_20"),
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
    source = write(tmp_path / "a.wav", loud if encoding == "FLOAT" else loud.clip(-1, 1), encoding)
    gt.enhance_file(source, tmp_path / name, "em-lsa")
    expected = gt.enhance(*read_audio(source), "em-lsa")
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(read_audio(tmp_path / name)[0], expected.clip(-1, 1), atol=0.03)


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus"])
def test_lossy_encoders_get_saturated_samples(tmp_path, suffix):
    source = write(tmp_path / "a.wav", noisy() * 1e7, "FLOAT")
    gt.enhance_file(source, target := tmp_path / f"b.{suffix}")
    info = soundfile.info(target)
    saturated = write(
        tmp_path / "c", gt.enhance(*read_audio(source)).clip(-1, 1), info.subtype, format=info.format
    )
    # Vorbis's first frames depend on the size of the first block that it is given.
    assert agreement_db(read_audio(saturated)[0][2048:], read_audio(target)[0][2048:]) > 60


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
        (RATE, 1, 9, "b.m4a", "end its name in .wav"),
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


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "raw"])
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


def test_wav_that_would_pass_the_limit_becomes_rf64(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SMALL_CONTAINER_BYTES", 2 * RATE - 2)
    gt.enhance_file(write(tmp_path / "a.flac"), tmp_path / "b.wav")
    info = soundfile.info(tmp_path / "b.wav")
    assert (info.format, info.frames) == ("RF64", RATE)


def test_aiff_past_4_gib_is_refused_before_the_work(tmp_path, monkeypatch):
    header = wav_header(48_000, 2, "PCM_16", 2**30 + 7, can_grow=True)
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
