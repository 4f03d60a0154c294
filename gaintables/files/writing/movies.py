"""Writing MP4, QuickTime and Matroska files, with the input's other tracks copied."""

import heapq
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av

from gaintables.errors import GaintablesError
from gaintables.files.containers import mp4
from gaintables.files.ffmpeg import describe_track, is_chapter_art, max_gap_of, open_media, packets_of
from gaintables.files.formats import BITS, FLOATS, LOSSY, stand_ins
from gaintables.files.source import Blocks, Source
from gaintables.files.speakers import has_unusual_speakers, stated_mask
from gaintables.files.writing.encoding import PCM_CODECS, Coding, Encoder, lossy_coding, open_output
from gaintables.files.writing.metadata import Chapter, Metadata, read_metadata, tags_of, text_of

_MUXERS = {"MP4": "mp4", "M4A": "ipod", "MOV": "mov", "MATROSKA": "matroska", "WEBM": "webm"}
_SOUND_SUFFIXES = (".m4a", ".m4b", ".mka")
# The codecs of an input that each movie container keeps. The first lossy one is for any other input.
_LOSSY_CODECS = {
    "MP4": ("aac", "ac3", "eac3", "opus"),
    "M4A": ("aac", "ac3"),
    "MOV": ("aac", "ac3", "eac3"),
    "MATROSKA": ("aac", "ac3", "eac3", "opus"),
    "WEBM": ("opus",),
}
_LOSSLESS_CODECS = {"MP4": ("alac", "flac"), "M4A": ("alac",), "MOV": ("alac",), "MATROSKA": ("alac", "flac")}


def write_movie(
    path: Path, target: Path, blocks: Blocks, source: Source, container: str, kbps: float | None
) -> int:
    """Write the samples in place of the source's sound track, with all else copied. Returns their length."""
    coding, is_mp4 = _movie_coding(source, container, kbps), container in ("MP4", "M4A", "MOV")
    rate = coding.nearest_rate(source.rate)
    suffix = target.suffix.lower()
    keeps_tracks = suffix not in _SOUND_SUFFIXES or suffix == Path(source.name).suffix.lower()
    if container == "M4A" and keeps_tracks and source.other_tracks:
        container = "MP4"  # the same boxes, without the iPod's short list of codecs
    # An MP4's edit lists count in the movie's time scale, which must resolve a sample.
    options = {"movie_timescale": str(rate), "strict": "unofficial"} if is_mp4 else {}
    metadata = read_metadata(source)
    # QuickTime's own tags have 16-bit lengths. Longer ones are added afterwards.
    tags = {key: text for key, text in metadata.tags.items() if container != "MOV" or len(text) < 1 << 14}
    if is_mp4 and metadata.chapters and (first := metadata.chapters[0].start):
        metadata.chapters.insert(0, Chapter(0, first, ""))  # MP4's first chapter can only start at zero
    original = mp4.Original(source.path) if is_mp4 and source.container == "MP4" and source.path else None
    if original:  # tracks refer to each other by ID
        options["use_stream_ids_as_track_ids"] = "1"
    if original and original.is_fast_start:
        options["movflags"], tags["comment"] = "faststart", " " * original.room  # its boxes replace this
    with ExitStack() as stack:
        output = stack.enter_context(open_output(path, target, _MUXERS[container], options))
        Metadata(tags, metadata.chapters).apply_to(output)
        media = stack.enter_context(open_media(source.path)) if source.codec and source.path else None
        encoder, copies = None, {}
        for old in media.streams if media else ():
            if old.index == source.stream_index:
                encoder = Encoder(output, source, coding, rate)
                _label(encoder.stream, old, source)
            elif keeps_tracks and old.index in source.other_tracks:
                if _can_copy(old, container, bool(original)):
                    copies[old] = _copy_track(output, old, source, target, bool(original))
                else:
                    source.notes.append(
                        f"the {describe_track(old)} of {source.name} cannot be copied, and is left out"
                    )
        if copies and source.is_joined:
            raise GaintablesError(
                f"{source.name} is several files joined: enhance each by itself, or write .wav for the sound"
            )
        kinds = {old.id: str(old.type) for old in copies}
        encoder = encoder or Encoder(output, source, coding, rate)
        if container == "MATROSKA":
            for number, (media_type, image, *_) in enumerate(metadata.pictures):
                kind = media_type.removeprefix("image/").replace("jpeg", "jpg")
                output.add_attachment(f"cover{number or ''}.{kind}", media_type, image)
            source.note_unheld(loudspeakers=coding.codec.startswith("pcm") and has_unusual_speakers(source))
        elif container == "WEBM":
            source.note_unheld(cover_art=metadata.pictures)
        output.start_encoding()
        for packet in heapq.merge(_copied(media, copies, source), encoder.packets(blocks), key=_time):
            output.mux_one(packet)
    if original and encoder.length:
        original.give_to(path, kinds)
    elif is_mp4 and encoder.length and (metadata.tags or metadata.pictures):
        with open_media(path) as written:
            held = tags_of(written.metadata)
        missing = {key: text for key, text in metadata.tags.items() if held.get(key) != text}
        mp4.add_tags(path, missing, [picture[:2] for picture in metadata.pictures])
    return encoder.length


def _movie_coding(source: Source, container: str, kbps: float | None) -> Coding:
    """The input's own codec where possible. Lossless audio stays so, unless players expect AAC."""
    lossy, is_deep = _LOSSY_CODECS[container], BITS.get(source.encoding, 32) > 16
    is_movie = source.container in ("MP4", "MATROSKA")
    if source.encoding != LOSSY and container != "WEBM":
        lossless = _LOSSLESS_CODECS[container]
        fits = source.encoding not in (*FLOATS, "PCM_32") and source.channels <= 8
        packed = "PCM_24" if is_deep else "PCM_16"
        if source.codec in lossless and fits and (is_movie or container == "MATROSKA"):
            return Coding(source.codec, packed)
        if container == "MATROSKA" and fits and (stated_mask(source) or not is_movie):
            return Coding("flac", packed)  # PCM in Matroska cannot name its speakers
        if container in ("MOV", "MATROSKA") or (is_movie and container == "MP4"):
            choices = set(PCM_CODECS) - {"PCM_S8"} - ({"ALAW", "ULAW"} if container == "MP4" else set())
            encoding = next(name for name in stand_ins(source.encoding) if name in choices)
            codec = PCM_CODECS[encoding]
            return Coding(
                codec if codec == source.codec and container != "MATROSKA" else codec.replace("be", "le"),
                encoding,
            )
    return lossy_coding(source, source.codec if source.codec in lossy else lossy[0], kbps)


def _label(new: Any, old: Any, source: Source) -> None:
    if source.container in ("MP4", "MATROSKA") or source.other_tracks:
        tags = {text_of(key): text_of(text) for key, text in old.metadata.items()}
        is_same = new.type != "audio" or old.index != source.stream_index
        kept = tags_of(tags).keys() | {"handler_name"}
        new.metadata.update({key: text for key, text in tags.items() if is_same or key.lower() in kept})
        if "name" in tags:  # FFmpeg reads an MP4 track's title under this key, and writes it from the other
            new.metadata.setdefault("title", tags["name"])
        new.disposition, new.id = old.disposition, old.id


def _can_copy(old: Any, container: str, is_same_kind: bool) -> bool:
    if old.type == "attachment":
        return container == "MATROSKA"
    if old.type == "data":  # a camera's motion, faces or GPS
        return is_same_kind
    # Of the chapters' pictures, FFmpeg gives only the first.
    return not is_chapter_art(old) and (old.cctx is not None or old.type == "video")


def _copy_track(output: Any, old: Any, source: Source, target: Path, is_same_kind: bool) -> Any:
    """The stream that will take the packets of `old`."""
    if source.container == "AVI" and old.name in ("h264", "hevc") and old.cctx.has_b_frames:
        raise GaintablesError(
            f"{source.name} does not say when to show its pictures: write .wav for the sound"
        )
    try:
        if old.type == "data" and output.format.name != "mov":
            new = output.add_data_stream("bin_data")  # MP4's muxer knows no other; `mp4` restores its kind
            new.time_base = old.time_base
        else:
            new = output.add_stream_from_template(old, opaque=True)
    except ValueError as error:
        suffix = Path(source.name).suffix if source.container == "MP4" else ".mkv"
        raise GaintablesError(
            f"{target} cannot hold the {describe_track(old)} of {source.name}: write {suffix}"
        ) from error
    if is_same_kind and old.type == "video" and old.cctx.name in ("hevc", "prores"):
        new.cctx.codec_tag = old.cctx.codec_tag  # Apple's players take hvc1 and refuse hev1
    _label(new, old, source)
    del source.other_tracks[old.index]
    return new


def _copied(media: Any, copies: dict[Any, Any], source: Source) -> Iterator[av.Packet]:
    shifts = {old: round(source.origin / old.time_base) for old in copies if old.type != "attachment"}
    last_times: dict[Any, float] = {}
    if not shifts:
        return
    # Only a recording that is known to be cut off may end in an error.
    for packet in packets_of(media, *shifts) if source.cut_off else media.demux(*shifts):
        if not packet.size:
            continue
        old, time = packet.stream, _time(packet)
        if old.type == "video" and packet.dts is not None:
            step, last_times[old] = time - last_times.get(old, time), time
            if not -1 < step <= max_gap_of(source.container):
                raise GaintablesError(
                    f"the clock of {source.name} jumps by {step:.1f} s, as where recordings were joined: "
                    "enhance each by itself, or write .wav for the sound alone"
                )
        packet.pts, packet.dts = (
            None if tick is None else tick - shifts[old] for tick in (packet.pts, packet.dts)
        )
        packet.stream = copies[old]
        yield packet


def _time(packet: av.Packet) -> float:
    return -math.inf if packet.dts is None else packet.dts * float(packet.time_base)
