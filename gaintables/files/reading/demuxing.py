"""Reading compressed audio and videos' sound tracks through PyAV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
from av.codec.context import Flags2
from av.container import InputContainer
from av.stream import Disposition

from gaintables.errors import GaintablesError
from gaintables.files.ffmpeg import (
    container_of,
    describe_track,
    discard_all_but,
    explained,
    is_cover,
    is_metadata,
    max_gap_of,
    open_media,
    packets_of,
)
from gaintables.files.formats import BITS, LOSSY
from gaintables.files.reading.joins import Part, parts_of
from gaintables.files.reading.survey import DURATION_SLACK, Survey
from gaintables.files.reading.timeline import Frame, placed
from gaintables.files.source import Blocks, Source, gathered
from gaintables.files.speakers import mask_of, wav_order

# Frames end to end, without times of their own.
_UNTIMED = {"MP3", "AAC", "LOAS", "AC3", "EAC3", "DTS", "AMR", "WAV", "W64", "AIFF", "CAF"}
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN|^\0*TAG")
_MAX_MPEG_FRAME_BYTES = 2881
_MAX_EDGE_BYTES = 8192  # of bad packets at either end that are only the rest of a frame
_MAX_LEAD_IN_SECONDS = 60  # a movie that starts later is a piece of a longer stream


@contextmanager
def demuxed_source(path: Path, name: str, track: int | None) -> Iterator[Source]:
    """`track` counts the sound tracks from 1."""
    with explained(name, "is not audio in a known format, or is damaged ({}): convert it to WAV"):
        source = _Reader(path, name, track).source
        try:
            yield source
        finally:
            del source.blocks  # closes the file, which Windows could not otherwise delete


class _Reader:
    def __init__(self, path: Path, name: str, track: int | None) -> None:
        self.path, self.name, self.track, self.survey = path, name, track, Survey(path)
        self.source = source = Source(name, 0, 0, LOSSY, path=path)
        self.lost_seconds = 0.0  # to damage, since the last frame of a format without times
        with path.open("rb") as file:
            self.parts = parts_of(file)
        first, *later = self.parts
        with self._open(first) as media:
            self._describe(media)
            self.survey.add(media, self._sound(media), first)
            is_high_efficiency = (self._sound(media).cctx.profile or "").startswith("HE-AAC")
        for part in later:
            try:
                with self._open(part) as media:
                    self.survey.add(media, self._sound(media), part)
            except (av.InvalidDataError, av.EOFError):
                self.parts.remove(part)
                self.survey.unread_bytes += part.stop - part.start

        survey = self.survey
        if not survey.rates:
            raise GaintablesError(f"{name} holds no audio that can be decoded")
        source.rate, source.channels = max(survey.rates), max(survey.layouts)
        source.encoding, self.layout = survey.encoding, survey.layouts[source.channels]
        source.speakers = mask_of([channel.name for channel in self.layout.channels])
        source.rough_length = round(survey.seconds * source.rate) or None
        if source.encoding == LOSSY and not source.bit_rate and survey.seconds:
            source.bit_rate = int(round(8 * survey.sound_bytes / survey.seconds, -3))
            source.bit_rate *= 2 if is_high_efficiency else 1  # what plain AAC needs for the same sound
        source.is_joined = len(self.parts) > 1
        source.cut_off = self.parts[-1].is_cut_off or survey.is_short
        source.unread_bytes = survey.unread_bytes
        source.blocks = gathered(self._pieces(), source.block_length)

    def _open(self, part: Part) -> InputContainer:
        return open_media(self.path, (part.start, part.stop))

    def _sound(self, media: InputContainer) -> Any:
        tracks = media.streams.audio
        if self.track is not None and tracks:
            if self.track > len(tracks):
                raise GaintablesError(
                    f"{self.name} has {len(tracks)} sound track(s): there is no track {self.track}"
                )
            tracks = tracks[self.track - 1 : self.track]
        if not (usable := [stream for stream in tracks if stream.cctx]):
            raise GaintablesError(f"{self.name} has no sound track{' that can be decoded' if tracks else ''}")
        sound = max(usable, key=lambda stream: bool(stream.disposition & Disposition.default))
        if container_of(media) == "CAF" and sound.cctx.name == "alac":
            # ALAC's last packet has its true length, and FFmpeg would take the padding off a second time.
            sound.cctx.flags2 |= Flags2.skip_manual
        return sound

    def _describe(self, media: InputContainer) -> None:
        source, sound, tracks = self.source, self._sound(media), media.streams.audio
        source.container, source.stream_index = container_of(media), sound.index
        source.codec = sound.cctx.codec.canonical_name
        if source.codec == "vorbis":  # its encoder is steered by the nominal rate
            source.bit_rate = sound.cctx.bit_rate
        others = [stream for stream in media.streams if stream is not sound and not is_metadata(stream)]
        source.other_tracks = {stream.index: describe_track(stream) for stream in others}
        is_movie = source.container in ("MP4", "MATROSKA")
        self.keeps_sync = is_movie or any(not is_cover(stream) for stream in media.streams.video)
        starts = [
            stream.start_time * Fraction(stream.time_base.num, stream.time_base.den)
            for stream in (*tracks, *media.streams.video)
            if stream.start_time is not None and not is_cover(stream)
        ]
        start = min(starts, default=Fraction(0))
        # Apple's encoders state their delay in this tag, which FFmpeg turns into a late start.
        is_delay = "iTunSMPB" in media.metadata and not source.other_tracks
        is_lead_in = is_movie and not is_delay and -DURATION_SLACK < start < _MAX_LEAD_IN_SECONDS
        source.origin = Fraction(0) if is_lead_in else start
        if len(tracks) > 1 and self.track is None:
            labels = ", ".join(filter(None, map(sound.metadata.get, ("title", "language"))))
            source.notes.append(
                f"{self.name} has {len(tracks)} sound tracks: using track {tracks.index(sound) + 1}"
                f"{f' ({labels})' if labels else ''}; the track option chooses another"
            )

    def _pieces(self) -> Blocks:
        source, skipped = self.source, self.survey.skipped_bytes
        yield from placed(self._frames(), source, self.keeps_sync, max_gap_of(source.container))
        # A hole is damage, and not packets that never arrived, if bytes were passed over to make it.
        is_damage = source.container == "FLAC" or (source.container in ("OGG", "MATROSKA") and skipped > 512)
        if source.holes and is_damage:
            source.unread_bytes = source.unread_bytes or max(skipped, 1)

    def _frames(self) -> Iterator[Frame]:
        """The frames of all parts, in the source's format and with times on one clock."""
        source, elapsed = self.source, 0.0
        for part in self.parts:
            with self._open(part) as media:
                sound = self._sound(media)
                discard_all_but(media, sound)
                zero = float(source.origin) if self.keeps_sync and not part.start else None
                # FFmpeg misjudges where Vorbis ends if it all fits one page, so that is trimmed here.
                is_brief = sound.cctx.name == "vorbis" and part.audio_pages == 1
                left = round(part.last_granule * source.rate / sound.cctx.sample_rate) if is_brief else 0
                for time, samples in self._converted(self._decoded(media, sound, is_brief)):
                    if is_brief:
                        time, samples, left = None, samples[:left], max(left - len(samples), 0)
                    if source.container in _UNTIMED or time is None:
                        time, self.lost_seconds = elapsed + self.lost_seconds, 0.0
                    else:
                        zero = time - elapsed if zero is None else zero
                        time -= zero
                    yield time, samples
                    elapsed = time + len(samples) / source.rate

    def _decoded(self, media: InputContainer, sound: Any, keeps_padding: bool) -> Iterator[av.AudioFrame]:
        """A bad last packet is a cut-off recording, and a bad first one a late start. Others are damage."""
        source, bad_bytes, has_begun = self.source, 0, False
        for packet in packets_of(media, sound):
            if keeps_padding and packet.has_sidedata("skip_samples"):
                (skips := packet.get_sidedata("skip_samples")).update(bytes(skips)[:4] + bytes(6))
                packet.set_sidedata(skips)
            try:
                frames = packet.decode()
                bad = self._excess_bytes(packet, frames)
            except av.FFmpegError:
                frames, bad = [], packet.size
            if frames and packet.size:
                if has_begun or bad_bytes > _MAX_EDGE_BYTES:
                    source.unread_bytes += bad_bytes
                    self.lost_seconds += 8 * bad_bytes / source.bit_rate if source.bit_rate else 0
                bad_bytes, has_begun = 0, True
            bad_bytes += bad if bad and not _TAG.search(bytes(packet)) else 0
            yield from frames
        if bad_bytes > _MAX_EDGE_BYTES + 2 * self.survey.sound_bytes // max(sound.cctx.frame_num, 1):
            source.unread_bytes += bad_bytes
        source.cut_off |= bad_bytes > 0 and source.container not in _UNTIMED

    def _excess_bytes(self, packet: Any, frames: list[av.AudioFrame]) -> int:
        """FFmpeg's parsers join damage to the frame before it, and its decoders pass over that."""
        if self.source.codec in ("mp2", "mp3"):
            return packet.size if packet.size > _MAX_MPEG_FRAME_BYTES else 0
        if self.source.container == "FLAC" and frames:
            stored = frames[0].samples * self.source.channels * BITS[self.source.encoding] // 8
            excess = max(packet.size - stored - 1024, 0)
            return excess if excess and bytes(packet)[-excess:].strip(b"\0") else 0
        return 0

    def _converted(self, frames: Iterator[av.AudioFrame]) -> Iterator[Frame]:
        source = self.source
        sample_format = "s16" if BITS.get(source.encoding) == 16 else "flt"
        for (rate, channels, kind), run in groupby(frames, _form):
            if rate > max(source.rate, 48_000 * (source.codec == "opus")) or channels > source.channels:
                source.notes.append(f"{self.name} has a moment at a higher rate or with more channels")
            first = next(run)
            layout = first.layout if channels == source.channels else self.layout
            names = [channel.name for channel in layout.channels]
            order = wav_order(names) if mask_of(names) else list(range(source.channels))
            columns = slice(None) if order == sorted(order) else order
            run = chain([first], run)
            if (rate, channels, kind.removesuffix("p")) != (source.rate, source.channels, sample_format):
                run = _resampled(run, av.AudioResampler(sample_format, layout, source.rate))
            for frame in run:
                samples = frame.to_ndarray()
                samples = samples.T if len(samples) > 1 else samples.reshape(-1, source.channels)
                yield frame.time, samples[:, columns]


def _form(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _resampled(frames: Iterator[av.AudioFrame], resampler: av.AudioResampler) -> Iterator[av.AudioFrame]:
    for frame in chain(frames, [None]):
        yield from resampler.resample(frame)
