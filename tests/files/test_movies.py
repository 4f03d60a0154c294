"""Every sample keeps its time, and a video keeps everything but its noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

import gaintables as gt
from gaintables.errors import AudioWarning
from gaintables.files import read_audio
from gaintables.files.containers.mp4 import add_tags
from gaintables.files.reading.timeline import placed
from gaintables.files.source import Source
from tests.files.support import RATE, agreement_db, decoded, ffmpeg, names, needs, noisy, probe, write

pytestmark = [pytest.mark.filterwarnings("error::gaintables.errors.AudioWarning"), needs("ffmpeg")]

PICTURE = ["-f", "lavfi", "-i", "testsrc=s=32x32:d=2.5:r=10"]
H264 = ["-c:v", "libx264", "-pix_fmt", "yuv420p"]
CHAPTERS = ";FFMETADATA1\ntitle=Talk\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={start + 1000}\ntitle={title}\n"
    for start, title in ((0, "Früh"), (1000, "Late"))
)
HISS = np.random.default_rng(1).normal(0, 0.05, 2 * RATE)


def played(path):
    """The pictures' checksums, and the seconds from the first of them to the start of `HISS`, by ffmpeg."""
    pictures = ["-map", "0:v", "-vsync", 0, "-f", "framecrc", sums := path.with_name(f"{path.name}.crc")]
    timing = f"aresample={RATE}:first_pts=0:min_hard_comp=0"
    sound = decoded(path, 1, "-copyts", *pictures, "-map", "0:a:0", "-af", timing)
    lag = correlate(sound, HISS).argmax() - len(HISS) + 1
    checksums = [line.split()[-1] for line in sums.read_text().splitlines() if not line.startswith("#")]
    return checksums, lag / RATE - float(probe(path)["streams"][0]["start_time"])


def packets(path, index):
    """The time and checksum of each packet of a stream, by ffprobe."""
    found = [packet for packet in probe(path)["packets"] if packet["stream_index"] == index]
    return [(round(float(packet["pts_time"]), 3), packet["data_hash"]) for packet in found]


@pytest.mark.parametrize(
    ("old", "codecs", "new", "sound"),
    [
        ("mp4", [*H264, "-ar", "44100"], "mp4", "aac"),
        ("mp4", H264, "mkv", "aac"),
        ("mp4", [*H264, "-c:a", "ac3", "-ar", "48000"], "mov", "ac3"),
        ("mov", [*H264, "-c:a", "pcm_s24le"], "mov", "pcm_s24le"),
        ("mkv", [*H264, "-c:a", "libmp3lame"], "mkv", "aac"),
        ("mkv", [*H264, "-c:a", "flac"], "mkv", "flac"),
        ("mkv", [*H264, "-c:a", "libopus"], "mp4", "opus"),
        ("webm", ["-c:v", "libvpx", "-c:a", "libvorbis"], "webm", "opus"),
        ("ts", [*H264, "-c:a", "mp2"], "mp4", "aac"),
    ],
)
def test_video_keeps_its_picture_and_its_sync(tmp_path, old, codecs, new, sound):
    source, target = tmp_path / f"a.{old}", tmp_path / f"b.{new}"
    ffmpeg(*PICTURE, "-itsoffset", 0.3, "-i", write(tmp_path / "a.wav", HISS), *codecs, source)
    gt.enhance_file(source, target, max_attenuation_db=3)
    (old_pictures, old_delay), (pictures, delay) = played(source), played(target)
    assert delay == pytest.approx(old_delay, abs=0.002)
    assert (len(pictures), pictures) == (25, old_pictures)
    assert probe(target)["streams"][1]["codec_name"] == sound


@pytest.mark.parametrize(("suffix", "subtitles"), [("mp4", "mov_text"), ("mov", "mov_text"), ("mkv", "srt")])
def test_other_tracks_are_copied_untouched_in_place(tmp_path, suffix, subtitles):
    (tmp_path / "a.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nHello\n")
    (tmp_path / "a.txt").write_text(CHAPTERS)
    sounds = [write(tmp_path / f"{seed}.wav", noisy(2 * RATE, seed=seed)) for seed in (0, 1)]
    inputs = [part for path in (*sounds, tmp_path / "a.srt", tmp_path / "a.txt") for part in ("-i", path)]
    labels = ["-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=deu", "-map_metadata", 4]
    maps = [part for number in range(4) for part in ("-map", number)]
    ffmpeg(
        *PICTURE,
        *inputs,
        *maps,
        *labels,
        *H264,
        "-c:a",
        "alac",
        "-c:s",
        subtitles,
        first := tmp_path / f"0.{suffix}",
    )
    extras = ["-metadata:s:v", "rotate=90", "-timecode", "01:00:00:00"]
    if suffix == "mkv":
        extras = ["-attach", tmp_path / "a.txt", "-metadata:s:t", "mimetype=text/plain"]
    ffmpeg("-i", first, "-map", 0, "-dn", "-c", "copy", *extras, source := tmp_path / f"a.{suffix}")
    (folder := tmp_path / "in").mkdir()
    (target := folder / source.name).write_bytes(source.read_bytes())
    assert gt.enhance_folder(folder, folder, track=2, force=True).done == [target]

    def facts(path):
        found = probe(path)
        streams = [
            (
                *map(stream.get, ("codec_name", "codec_tag_string", "disposition", "side_data_list")),
                *map(stream.get("tags", {}).get, ("language", "timecode", "filename")),
            )
            for stream in found["streams"]
        ]
        chapters = [
            (chapter["start_time"], chapter["end_time"], chapter["tags"]) for chapter in found["chapters"]
        ]
        return (
            streams,
            chapters,
            found["format"]["tags"]["title"],
            [packets(path, index) for index in (0, 1, 3)],
        )

    assert facts(target) == facts(source)
    expected = gt.enhance(noisy(2 * RATE, seed=1), RATE) / 32768
    np.testing.assert_allclose(decoded(target, 1, "-map", "0:a:1"), expected, atol=2**-15)


def test_the_default_track_is_used_and_named(tmp_path):
    sounds = [part for seed in (0, 1) for part in ("-i", write(tmp_path / f"{seed}.wav", noisy(seed=seed)))]
    labels = ["-disposition:a:0", 0, "-disposition:a:1", "default", "-metadata:s:a:1", "language=deu"]
    ffmpeg(*sounds, "-map", 0, "-map", 1, "-c", "flac", *labels, path := tmp_path / "a.mka")
    with pytest.warns(AudioWarning, match=r"2 sound tracks: using track 2 \(deu\)"):
        np.testing.assert_array_equal(read_audio(path)[0], noisy(seed=1) / 32768)
    np.testing.assert_array_equal(read_audio(path, track=1)[0], noisy() / 32768)
    gt.enhance_file(path, tmp_path / "b.mka", track=2)
    assert [stream["disposition"]["default"] for stream in probe(tmp_path / "b.mka")["streams"]] == [0, 1]
    for file, track in (path, 3), (path, 0), (tmp_path / "0.wav", 2):
        with pytest.raises(gt.GaintablesError, match=f"no track {track}"):
            gt.enhance_file(file, tmp_path / "b.wav", track=track)


def test_picture_is_never_dropped_from_a_video_or_an_input(tmp_path):
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav"), *H264, "-f", "mp4", path := tmp_path / "misnamed.mp3")
    with pytest.raises(gt.GaintablesError, match=r"would lose its picture track \(h264\)"):
        gt.enhance_file(path, path, force=True)
    with pytest.raises(gt.GaintablesError, match="cannot hold the picture"):
        gt.enhance_file(path, tmp_path / "b.webm")
    assert names(tmp_path) == ["a.wav", "misnamed.mp3"]
    gt.enhance_file(path, tmp_path / "b.m4a")
    assert [stream["codec_type"] for stream in probe(tmp_path / "b.m4a")["streams"]] == ["audio"]


@pytest.mark.parametrize("suffix", ["m4a", "mov", "mka", "webm", "opus", "ogg", "mp3"])
def test_encoder_delay_is_taken_out(tmp_path, suffix):
    audio = HISS[:30_011]
    gt.enhance_file(
        write(tmp_path / "a.wav", audio), target := tmp_path / f"b.{suffix}", max_attenuation_db=3
    )
    assert correlate(decoded(target, 1, "-ar", RATE), audio).argmax() == len(audio) - 1
    ours, rate = read_audio(target)
    assert len(ours) * RATE / rate == len(audio)


def test_what_an_edit_list_trims_stays_out(tmp_path):
    ffmpeg("-i", write(tmp_path / "a.wav", noisy(6 * RATE)), "-c:a", "alac", tmp_path / "a.m4a")
    content = bytearray((tmp_path / "a.m4a").read_bytes())
    edit = content.index(b"elst") + 12
    content[edit : edit + 8] = (2000).to_bytes(4) + (3 * RATE).to_bytes(4)
    (tmp_path / "a.m4a").write_bytes(content)
    audio, _ = read_audio(tmp_path / "a.m4a")
    np.testing.assert_array_equal(audio, noisy(6 * RATE)[3 * RATE : 5 * RATE] / 32768)


@pytest.mark.parametrize("suffix", ["mkv", "mov"])
def test_late_start_and_lost_packets_become_silence(tmp_path, suffix):
    audio, path = noisy(2 * RATE), tmp_path / f"a.{suffix}"
    losing = "asetnsamples=4096:p=0,aselect='not(eq(n,3))'"
    sound = ["-itsoffset", 0.25, "-i", write(tmp_path / "a.wav", audio), "-af", losing, "-c:a", "alac"]
    ffmpeg(*PICTURE, *sound, *H264, path)
    audio[3 * 4096 : 4 * 4096] = 0
    with pytest.warns(AudioWarning, match=r"a hole at 1\.02 s: filled with 0\.26 s"):
        assert agreement_db(np.r_[np.zeros(RATE // 4), audio / 32768], read_audio(path)[0]) > 100


def place(times, keeps_sync=True, **options):
    """Frames of 20 ms, each filled with its number from 1."""
    frames = [(time, np.full((320, 1), number)) for number, time in enumerate(times, 1)]
    return np.concatenate(list(placed(frames, Source("a", RATE, 1, "PCM_16"), keeps_sync, **options)))[:, 0]


@given(st.lists(st.sampled_from([1, 1, 1, 2, 50]), min_size=1, max_size=60))
def test_each_frame_lands_at_its_time(steps):
    slots = np.cumsum(steps)
    expected = np.zeros(slots[-1] + 1)
    expected[slots] = np.arange(1, len(slots) + 1)
    np.testing.assert_array_equal(place(0.02 * slots), expected.repeat(320))


def test_rounded_times_do_not_shift_a_late_start():
    frames = [(round(0.5 + number * 1024 / 44_100, 3), np.ones((1024, 1))) for number in range(40)]
    samples = np.concatenate(list(placed(frames, Source("a", 44_100, 1, "PCM_16"), True)))
    assert (samples.argmax(), samples.sum(), len(samples)) == (22_050, 40_960, 22_050 + 40_960)


def test_jitter_and_a_new_clock_neither_add_nor_take_samples():
    times, untouched = 0.02 * np.arange(100), np.arange(1, 101).repeat(320)
    jitter = np.resize([0, 0.012, -0.009, 0], 100)
    np.testing.assert_array_equal(place(times + jitter), untouched)
    np.testing.assert_array_equal(place(times % 1), untouched)
    np.testing.assert_array_equal(place(times + 500 * (times >= 1), max_gap=10), untouched)
    assert len(place(times + 20, max_gap=10)) == 22 * RATE
    with pytest.raises(gt.GaintablesError, match="jumps by 7 hours"):
        place(times + 7 * 3600 * (times >= 1))


@pytest.mark.parametrize("speed", [0.999, 1.001])
def test_drift_is_followed_without_a_dropout(speed):
    times = 0.02 * speed * np.arange(1000)
    samples = place(times)
    assert samples.min() == 1
    assert np.abs(np.searchsorted(samples, np.arange(1, 1001)) / RATE - times).max() < 0.002


def test_overlap_is_taken_out_only_where_there_is_a_clock_to_keep():
    times = 0.02 * np.arange(100) - 0.03 * (np.arange(100) >= 50)
    assert np.searchsorted(place(times), 70) == round(times[69] * RATE)
    assert len(place(times, keeps_sync=False)) == 32_000


def test_picture_is_not_copied_across_a_jump_in_its_clock(tmp_path):
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav", noisy(40_000)), *H264, path := tmp_path / "a.ts")
    length = len(read_audio(path)[0])
    path.write_bytes(path.read_bytes() * 2)
    with pytest.warns(AudioWarning, match="restarts"):
        assert len(read_audio(path)[0]) == 2 * length
    with pytest.raises(gt.GaintablesError, match=r"clock of .* jumps"):
        gt.enhance_file(path, tmp_path / "b.mp4")


@pytest.mark.parametrize(("kind", "suffix"), [("gpmd", "mp4"), ("rtmd", "mp4"), ("mebx", "mov")])
def test_cameras_data_track_is_copied_or_else_named(tmp_path, kind, suffix):
    path, target = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav"), "-timecode", "01:00:00:00", path)
    head, _, tail = path.read_bytes().rpartition(b"stsd")
    tail = tail.replace(b"tmcd", kind.encode(), 1)
    tail = tail.replace(b"stsz" + (4).to_bytes(8), b"stsz" + (32).to_bytes(8))  # the size of its sample
    path.write_bytes(head + b"stsd" + tail)
    target.write_bytes(path.read_bytes())
    gt.enhance_file(target, target, force=True)
    assert packets(target, 2) == packets(path, 2)
    assert probe(target)["streams"][2]["codec_tag_string"] == kind
    assert tail[: tail.index(b"stts") - 4] in target.read_bytes()  # the whole description of its samples
    with pytest.warns(AudioWarning, match="data track .* is left out"):
        gt.enhance_file(path, tmp_path / "c.mkv")
    with pytest.raises(gt.GaintablesError, match="would lose its data track"):
        gt.enhance_file(misnamed := path.rename(tmp_path / "d.mkv"), misnamed, force=True)


def test_tracks_keep_the_ids_by_which_they_refer_to_each_other(tmp_path):
    ids = ["-streamid", "0:7", "-streamid", "1:3", "-use_stream_ids_as_track_ids", 1]
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav"), *ids, "-timecode", "01:00:00:00", tmp_path / "a.mov")
    gt.enhance_file(tmp_path / "a.mov", tmp_path / "b.mov")
    assert [stream["id"] for stream in probe(tmp_path / "b.mov")["streams"]] == ["0x7", "0x3", "0x8"]


@pytest.mark.parametrize("suffix", ["mp4", "mov"])
def test_fast_start_is_kept_with_long_tags_and_the_time_code_goes_along(tmp_path, suffix):
    source, target, comment = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}", "long " * 9000
    options = ["-movflags", "faststart+use_metadata_tags", "-metadata", f"note={comment}"]
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav"), *H264, *options, "-timecode", "01:00:00:00", source)
    gt.enhance_file(source, target)
    content, found = target.read_bytes(), probe(target)
    assert content.index(b"moov") < content.index(b"mdat")
    assert found["format"]["tags"] == probe(source)["format"]["tags"]
    assert packets(target, 0) == packets(source, 0)
    gt.enhance_file(target, tmp_path / "c.flac")
    assert b"TIMECODE=01:00:00:00" in (tmp_path / "c.flac").read_bytes()


def test_delay_that_apples_encoders_state_in_a_tag_shifts_nothing(tmp_path):
    # With FFmpeg's own 1024 samples, the delay is Apple's 2112, and the whole is 32 frames.
    audio, source, target = HISS[:30_000], tmp_path / "a.m4a", tmp_path / "b.m4a"
    ffmpeg("-i", write(tmp_path / "a.wav", np.pad(audio, (1088, 656))), "-use_editlist", 0, source)
    add_tags(source, {"iTunSMPB": f" 00000000 {2112:08X} {656:08X} {30_000:016X}", "mood": "calm"}, [])
    gt.enhance_file(source, target, max_attenuation_db=3)
    for sound in decoded(source), read_audio(source)[0], decoded(target), read_audio(target)[0]:
        assert correlate(sound, audio).argmax() == len(audio) - 1
    assert len(read_audio(target)[0]) == len(audio)
    assert probe(target)["format"]["tags"]["mood"] == "calm"


def test_joined_mp4s_give_all_their_sound_and_never_half_a_picture(tmp_path):
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav"), "-c:a", "alac", path := tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes() * 2)
    np.testing.assert_array_equal(read_audio(path)[0], np.tile(noisy(), 2) / 32768)
    with pytest.raises(gt.GaintablesError, match="several files joined"):
        gt.enhance_file(path, tmp_path / "b.mp4")


def test_hevc_keeps_the_label_that_apples_players_need(tmp_path):
    hevc = ["-c:v", "libx265", "-x265-params", "log-level=none", "-tag:v", "hvc1", "-frames:v", 3]
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav"), *hevc, tmp_path / "a.mp4")
    gt.enhance_file(tmp_path / "a.mp4", tmp_path / "b.mp4")
    assert probe(tmp_path / "b.mp4")["streams"][0]["codec_tag_string"] == "hvc1"


def test_damage_at_the_very_start_is_reported_and_the_rest_keeps_its_time(tmp_path):
    ffmpeg("-i", write(tmp_path / "a.wav", noisy(4 * RATE)), "-c:a", "alac", path := tmp_path / "a.m4a")
    content = path.read_bytes()
    start = content.index(b"mdat") + 4
    path.write_bytes(content[:start] + b"\xa0" * 20_000 + content[start + 20_000 :])
    with pytest.warns(AudioWarning, match="could not be read"):
        audio, _ = read_audio(path)
    np.testing.assert_array_equal(audio[2 * RATE :], noisy(4 * RATE)[2 * RATE :] / 32768)
