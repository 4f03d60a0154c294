"""Tags, time codes, cue points, chapters and cover art come through."""

import struct

import pytest
import soundfile

import gaintables as gt
from gaintables.errors import AudioWarning
from tests.files.support import (
    RATE,
    assert_within_a_step,
    decoded,
    ffmpeg,
    needs,
    noisy,
    probe,
    read_int16,
    write,
)

pytestmark = [pytest.mark.filterwarnings("error::gaintables.errors.AudioWarning"), needs("ffmpeg")]

TAGS = {"title": "Zoë 東京", "comment": "long " * 20_000 + "end", "composer": "Ada", "scene": "12b"}


def chunk(label, body, order="<"):
    return label + struct.pack(f"{order}I", len(body)) + body + bytes(len(body) % 2)


BEXT_TEXTS = struct.pack("256s32s32s10s8s", b"Scene 12", b"Recorder", b"R7", b"2024-05-06", b"07:08:09")
BEXT = chunk(b"bext", BEXT_TEXTS + struct.pack("<QH", 5_000_000_000, 1) + bytes(254))
IXML = chunk(b"iXML", b"<BWFXML><TAKE>3</TAKE></BWFXML>")
CUES = chunk(b"cue ", struct.pack("<III4sIII", 1, 7, 4000, b"data", 0, 0, 4000))
LABELS = chunk(b"LIST", b"adtl" + chunk(b"labl", b"\7\0\0\0Clap\0"))
INFO = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0"))


def field_recording(path, subtype="PCM_24"):
    content = write(path, noisy(320 * 51), subtype).read_bytes()[12:]
    path.write_bytes(
        chunk(b"RIFF", b"WAVE" + BEXT + content + IXML + CUES + LABELS + INFO + chunk(b"zzzz", b"?"))
    )
    return path


def described(path):
    found = probe(path)
    tags = found["streams"][0].get("tags", {}) | found["format"].get("tags", {})
    chapters = [
        (float(chapter["start_time"]), chapter.get("tags", {}).get("title", ""))
        for chapter in found["chapters"]
    ]
    return {key.lower(): text for key, text in tags.items()}, chapters


@pytest.mark.parametrize(
    ("subtype", "name"), [("PCM_24", "b.wav"), ("FLOAT", "b.rf64"), ("GSM610", "b.bwf"), ("PCM_16", "-")]
)
def test_wav_chunks_are_copied_byte_for_byte(tmp_path, capfdbinary, subtype, name):
    gt.enhance_file(field_recording(tmp_path / "a.wav", subtype), name if name == "-" else tmp_path / name)
    if name == "-":
        (tmp_path / name).write_bytes(capfdbinary.readouterr().out)
    content = (tmp_path / name).read_bytes()
    assert all(content.count(part) == 1 for part in (BEXT, IXML, CUES, LABELS, INFO, b"zzzz"))
    assert b"PEAK" not in content  # it would be stale
    assert name == "b.rf64" or int.from_bytes(content[4:8], "little") == len(content) - 8
    assert soundfile.info(tmp_path / name).frames == soundfile.info(tmp_path / "a.wav").frames
    assert described(tmp_path / name)[0]["time_reference"] == "5000000000"


@pytest.mark.parametrize("suffix", ["w64", "flac", "aiff", "mka", "mov"])
def test_time_code_and_cues_survive_another_format(tmp_path, suffix):
    gt.enhance_file(field_recording(tmp_path / "a.wav"), tmp_path / f"b.{suffix}")
    assert suffix in ("mka", "mov") or soundfile.info(tmp_path / f"b.{suffix}").frames == 320 * 51
    gt.enhance_file(tmp_path / f"b.{suffix}", tmp_path / "c.wav")
    tags, chapters = described(tmp_path / "c.wav")
    assert tags["time_reference"] == "5000000000"
    assert chapters == [(0, "")] * (suffix == "mov") + [(4000 / RATE, "Clap")]
    content = (tmp_path / "c.wav").read_bytes()
    assert IXML in content and b"bext" in content
    assert content[content.index(b"bext") + 8 :].startswith(BEXT_TEXTS)
    assert suffix == "w64" or tags["title"] == "Café"


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagged")
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=16x16", "-frames", 1, cover := folder / "cover.png")
    text = ";FFMETADATA1\n" + "".join(f"{key}={value}\n" for key, value in TAGS.items())
    for start, title in (0, "Früh"), (500, "Late"):
        text += f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={start + 500}\ntitle={title}\n"
    (folder / "tags.txt").write_text(text)
    inputs = ["-i", write(folder / "a.wav"), "-i", cover, "-i", folder / "tags.txt", "-map", 0, "-map", 1]
    ffmpeg(*inputs, "-map_metadata", 2, "-c:v", "copy", path := folder / "a.mp3")
    return path, cover.read_bytes()


@pytest.mark.parametrize("suffix", ["mp3", "flac", "ogg", "opus", "m4a", "mov", "mka", "aiff", "wav"])
def test_tags_chapters_and_cover_come_through_twice(tmp_path, tagged, suffix):
    source, cover = tagged
    gt.enhance_file(source, tmp_path / f"b.{suffix}")
    gt.enhance_file(tmp_path / f"b.{suffix}", target := tmp_path / f"c.{suffix}")
    tags, chapters = described(target)
    if suffix == "wav":  # ffprobe ignores the ID3 chunk of a WAV that has other tags
        gt.enhance_file(target, tmp_path / "d.flac")
        tags = described(tmp_path / "d.flac")[0] | tags
    assert {key: tags.get(key) for key in TAGS} == TAGS
    assert chapters == [(0, "Früh"), (0.5, "Late")]
    assert ffmpeg("-i", target, "-map", "0:v", "-c", "copy", "-f", "image2pipe", "-") == cover
    if suffix not in ("m4a", "mov", "mka"):
        assert soundfile.info(target).frames == RATE


def test_mp3_tags_are_copied_byte_for_byte(tmp_path):
    rating = b"ID3\3\0\0\0\0\0\x10POPM\0\0\0\6\0\0me\0\xff\0\0"
    old = b"TAGTitle".ljust(128, b"\0")
    (path := tmp_path / "a.mp3").write_bytes(rating + write(path).read_bytes() + old)
    gt.enhance_file(path, path, force=True)
    assert path.read_bytes().startswith(rating + b"\xff") and path.read_bytes().endswith(old)


def test_aiff_markers_become_cue_points(tmp_path):
    markers = chunk(b"MARK", struct.pack(">HHIB4sxHIB3s", 2, 1, 4000, 4, b"Clap", 2, 8000, 3, b"Cut"), ">")
    (path := tmp_path / "a.aiff").write_bytes(chunk(b"FORM", write(path).read_bytes()[8:] + markers, ">"))
    gt.enhance_file(path, tmp_path / "b.wav")
    assert described(tmp_path / "b.wav")[1] == [(0.25, "Clap"), (0.5, "Cut")]


@pytest.mark.parametrize(("suffix", "lost"), [("caf", "chapters or cover art"), ("au", "tags or chapters")])
def test_what_a_format_cannot_hold_is_named(tmp_path, tagged, suffix, lost):
    with pytest.warns(AudioWarning, match=f"no place for the {lost}"):
        gt.enhance_file(tagged[0], tmp_path / f"b.{suffix}")
    assert suffix == "au" or described(tmp_path / "b.caf")[0]["title"] == TAGS["title"]


def test_other_chunks_of_a_wav_travel_as_tags_or_are_named(tmp_path):
    described = chunk(b"axml", b"<ebuCoreMain/>") + chunk(b"_PMX", b"<x:xmpmeta/>")
    content = write(path := tmp_path / "a.wav").read_bytes()[8:]
    path.write_bytes(chunk(b"RIFF", content + described + chunk(b"smpl", bytes(36))))
    with pytest.warns(AudioWarning, match="no place for the loop points"):
        gt.enhance_file(path, tmp_path / "b.flac")
    gt.enhance_file(tmp_path / "b.flac", tmp_path / "c.wav")
    assert described in (tmp_path / "c.wav").read_bytes()


def test_tag_before_a_wavs_header_is_kept(tmp_path):
    title = b"ID3\3\0\0\0\0\0\x0fTIT2\0\0\0\5\0\0\0Take"
    (path := tmp_path / "a.wav").write_bytes(title + write(path).read_bytes())
    gt.enhance_file(path, path, force=True)
    with soundfile.SoundFile(path) as file:
        assert (file.title, file.frames) == ("Take", RATE)


def test_annotation_of_an_au_and_fields_of_a_sphere_are_kept(tmp_path):
    sphere = write(tmp_path / "a.sph", format="NIST").read_bytes()
    field = b"speaker_id -s4 dab0\n"
    (tmp_path / "a.sph").write_bytes(
        sphere[:1024].replace(b"end_head", field + b"end_head")[:1024] + sphere[1024:]
    )
    ffmpeg("-i", write(tmp_path / "a.wav"), "-metadata", "title=Call 7", tmp_path / "a.au")
    for name, key, text in ("a.sph", "speaker_id", "dab0"), ("a.au", "title", "Call 7"):
        gt.enhance_file(path := tmp_path / name, path, force=True)
        assert described(path)[0][key] == text
        assert_within_a_step(read_int16(path), gt.enhance(noisy(), RATE))


def test_flac_in_ogg_stays_lossless(tmp_path):
    ffmpeg(
        "-i", write(tmp_path / "a.wav"), "-c:a", "flac", "-metadata", "title=T", path := tmp_path / "a.oga"
    )
    gt.enhance_file(path, path, force=True)
    assert described(path)[0]["title"] == "T"
    assert_within_a_step(decoded(path) * 32768, gt.enhance(noisy(), RATE))


def test_long_ogg_comment_is_paged_as_rfc_3533_says(tmp_path, tagged):
    gt.enhance_file(tagged[0], tmp_path / "b.opus")
    pages = (tmp_path / "b.opus").read_bytes().split(b"OggS\0")[1:4]
    # The flags and granule position: the first page, an unfinished packet, and its continuation.
    assert [struct.unpack_from("<Bq", page) for page in pages] == [(2, 0), (0, -1), (1, 0)]
