import errno
import io
import os
import subprocess
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import gaintables as gt
from gaintables.errors import AudioWarning
from gaintables.files import Raw
from gaintables.files.formats import as_float
from gaintables.files.pcm import LAYOUTS, encode
from gaintables.files.reading.wav import piped_wav_source
from gaintables.files.writing.wav import Header
from tests.files.support import (
    RATE,
    assert_within_a_step,
    ffmpeg,
    needs,
    noisy,
    read_int16,
    run,
    start,
    write,
)


class Trickle(io.BytesIO):
    """A pipe that delivers a few bytes at a time."""

    step = 1

    def read1(self, size):
        return super().read1(min(size, self.step))


def through_fifo(tmp_path, content, target, **options):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fifo.write_bytes, content)
        gt.enhance_file(fifo, target, **options)


@given(
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["WAV", "WAVEX", "RF64"]),
    st.integers(1, 3),
    st.integers(1, 99),
)
def test_reading_agrees_with_libsndfile_however_the_bytes_arrive(encoding, container, channels, step):
    pipe = Trickle()
    soundfile.write(
        pipe, np.random.default_rng(step).uniform(-1, 1, (41, channels)), RATE, encoding, format=container
    )
    expected, _ = soundfile.read(io.BytesIO(pipe.getvalue()), dtype="float32", always_2d=True)
    pipe.write(b"LIST\4\0\0\0INFO")
    pipe.seek(0)
    pipe.step = step
    source = piped_wav_source(pipe, "pipe")
    assert (source.rate, source.encoding) == (RATE, encoding)
    np.testing.assert_array_equal(np.concatenate([as_float(block) for block in source.blocks]), expected)


@pytest.mark.parametrize("encoding", LAYOUTS)
@pytest.mark.parametrize("length", [None, 400])
def test_libsndfile_reads_what_is_written(encoding, length):
    audio = np.linspace(-1.5, 1.5, 800, dtype=np.float32).reshape(-1, 2)
    content = Header(RATE, 2, encoding).pack(length) + encode(audio, encoding)
    expected = audio if encoding in ("FLOAT", "DOUBLE") else audio.clip(-1, 1)
    tolerance = {1: 0.021, 2: 2**-15}.get(LAYOUTS[encoding].width, 2**-23)
    np.testing.assert_allclose(soundfile.read(io.BytesIO(content))[0], expected, atol=tolerance, rtol=0)


@given(st.integers(0, 43), st.binary(min_size=1, max_size=4))
def test_damaged_header_is_refused_or_read(place, damage):
    content = bytearray(Header(RATE, 1, "PCM_16").pack(50) + bytes(100))
    content[place : place + len(damage)] = damage
    with suppress(gt.GaintablesError):
        assert sum(block.size for block in piped_wav_source(io.BytesIO(content), "pipe").blocks) <= 100


@pytest.mark.parametrize(
    "size", [0xFFFFFFFF, 0x7FFFF000, 0x15555554], ids=["ffmpeg", "sox", "ffmpeg through sox"]
)
def test_endless_stream_goes_on_past_4_gib(size):
    class Endless(io.BytesIO):
        def read1(self, size):
            return bytes(size)

        def read(self, size):
            return super().read(size).ljust(size, b"\0")

    header = bytearray(Header(RATE, 1, "PCM_16").pack(None))
    header[4:8], header[40:] = min(size + 36, 2**32 - 1).to_bytes(4, "little"), size.to_bytes(4, "little")
    blocks, total = piped_wav_source(Endless(header), "pipe").blocks, 0
    while total < 2**32 + 2**20:
        total += next(blocks).nbytes
    assert len(next(blocks))


@pytest.mark.parametrize("is_raw", [True, False])
def test_each_sample_leaves_after_only_the_stated_latency(is_raw):
    audio, latency = noisy(4000), gt.Enhancer(RATE, method="low-latency").latency
    header = b"" if is_raw else Header(RATE, 1, "PCM_16").pack(None)
    options = ["--rate", RATE] if is_raw else []
    with (
        start("enhance", "-", "-", "--method", "low-latency", *options) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            process.stdin.write(header)
            received = b""
            for sent in range(100, len(audio) + 1, 100):
                process.stdin.write(audio[sent - 100 : sent].tobytes())
                process.stdin.flush()
                due = len(header) + 2 * max(sent - latency, 0) - len(received)
                received += pool.submit(process.stdout.read, due).result(timeout=120)
        finally:
            process.stdin.close()
        received += process.stdout.read()
    assert process.returncode == 0
    assert_within_a_step(
        np.frombuffer(received[len(header) :], "<i2"), gt.enhance(audio, RATE, "low-latency")
    )


@needs("ffmpeg", "sox")
@pytest.mark.parametrize("before", ["ffmpeg", "sox"])
def test_between_ffmpeg_and_sox(tmp_path, before):
    audio = noisy(RATE, 2)
    source, target = write(tmp_path / "a.wav", audio, "PCM_24"), tmp_path / "b.wav"
    if before == "ffmpeg":
        feed, after = ffmpeg("-i", source, "-f", "wav", "-"), ["sox", "-V1", "-t", "wav", "-", target]
    else:
        feed = subprocess.check_output(["sox", "-V1", "--ignore-length", source, "-t", "wav", "-"])
        after = ["ffmpeg", "-v", "error", "-i", "-", target]
    result = run("enhance", "-", "-", feed=feed)
    assert (result.returncode, result.stderr) == (0, "")
    subprocess.run(after, input=result.stdout, check=True)
    assert_within_a_step(read_int16(target), gt.enhance(audio, RATE))


def test_file_to_standard_output_states_its_length(tmp_path, capfdbinary):
    gt.enhance_file(write(tmp_path / "a.flac"), "-")
    with wave.open(io.BytesIO(capfdbinary.readouterr().out)) as result:
        assert result.getnframes() == RATE
        assert_within_a_step(np.frombuffer(result.readframes(RATE), "<i2"), gt.enhance(noisy(), RATE))


def test_stream_into_a_file_gets_a_true_header(tmp_path):
    through_fifo(tmp_path, noisy().tobytes(), tmp_path / "b.wav", raw=Raw(rate=RATE))
    with wave.open(str(tmp_path / "b.wav")) as result:
        assert result.getnframes() == RATE
    assert_within_a_step(read_int16(tmp_path / "b.wav"), gt.enhance(noisy(), RATE))


def test_bad_samples_in_a_stream_are_read_as_zero_and_counted(tmp_path):
    audio = (noisy() / 32768).astype("<f4")
    audio[[5000, 5001]] = np.nan, np.inf
    with pytest.warns(AudioWarning, match="2 samples"):
        through_fifo(tmp_path, audio.tobytes(), tmp_path / "b.raw", raw=Raw("f32le", RATE))
    audio[[5000, 5001]] = 0
    np.testing.assert_allclose(np.fromfile(tmp_path / "b.raw", "<f4"), gt.enhance(audio, RATE), atol=1e-5)


def test_wav_stream_that_ends_early_warns(tmp_path):
    with pytest.warns(AudioWarning, match="cut off"):
        through_fifo(
            tmp_path, Header(RATE, 1, "PCM_16").pack(2 * RATE) + noisy().tobytes(), tmp_path / "b.wav"
        )


def test_stream_that_ends_inside_a_sample_warns(tmp_path):
    with pytest.warns(AudioWarning, match="cut off"):
        through_fifo(tmp_path, noisy().tobytes()[:-1], tmp_path / "b.flac", raw=Raw(rate=RATE))
    assert soundfile.info(tmp_path / "b.flac").frames == RATE - 1


@pytest.mark.parametrize(("raw", "message"), [(None, "WAV.*raw=Raw"), (Raw(), "no header.*raw=Raw")])
def test_stream_without_header_or_rate_is_refused(tmp_path, raw, message):
    with pytest.raises(gt.GaintablesError, match=message):
        through_fifo(tmp_path, bytes(99), tmp_path / "b.wav", raw=raw)
    assert not (tmp_path / "b.wav").exists()


def test_closed_pipe_ends_quietly(tmp_path):
    with start("enhance", write(tmp_path / "a.wav", noisy(20 * RATE)), "-") as process:
        assert process.stdout.read(4) == b"RIFF"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_windows_reports_a_closed_pipe_as_an_invalid_argument(tmp_path, monkeypatch):
    def closed(*arguments):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("gaintables.files.writing.wav.write_samples", closed)
    monkeypatch.setattr("gaintables.files.writing.outputs._CLOSED_PIPE", errno.EINVAL)
    with pytest.raises(BrokenPipeError):
        gt.enhance_file(write(tmp_path / "a.wav"), os.devnull)


@pytest.mark.parametrize("stated", [0, 1024, None])
@pytest.mark.parametrize("ending", [b"", b"LIST\4\0\0\0INFO", b"TAG".ljust(128, b"x")])
def test_stale_and_joined_wavs_in_a_pipe_give_all_their_audio(tmp_path, stated, ending):
    audio, header = noisy(), Header(RATE, 1, "PCM_16")
    if stated is None:
        parts = [header.pack(len(part)) + part.tobytes() for part in np.split(audio, [5000])]
        content = parts[0] + b"LIST\4\0\0\0INFO" + parts[1] + ending
    else:
        content = header.pack(stated) + audio.tobytes()
    through_fifo(tmp_path, content, tmp_path / "b.wav", method="em-lsa", noise="0:0.2")
    expected = gt.enhance(audio, RATE, "em-lsa", noise=audio[:3200])
    assert_within_a_step(read_int16(tmp_path / "b.wav"), expected)


def test_loud_float_stream_is_saturated_with_a_warning(tmp_path):
    with pytest.warns(AudioWarning, match="peaks at"):
        through_fifo(tmp_path, noisy().astype("<f4").tobytes(), tmp_path / "b.flac", raw=Raw("f32le", RATE))
    assert soundfile.info(tmp_path / "b.flac").frames == RATE


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_standard_output_that_is_a_file_gets_a_true_header_unless_it_appends(tmp_path, monkeypatch, mode):
    with (tmp_path / "b.wav").open(mode) as file:
        monkeypatch.setattr("sys.stdout", file)
        gt.enhance_file(write(tmp_path / "a.ogg"), "-")
    header = Header(RATE, 1, "PCM_16").pack(RATE if mode == "wb" else None)
    content = (tmp_path / "b.wav").read_bytes()
    assert (content[:44], len(content)) == (header, 44 + 2 * RATE)
