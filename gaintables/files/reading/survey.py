"""A quick pass over a file's packets, before it is decoded.

It finds the richest format that the sound takes, its bit rate, and the bytes that no packet accounts for.
The last is the backstop for faults that nobody has met yet.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from gaintables.files.containers import mp4
from gaintables.files.containers.chunks import is_filler
from gaintables.files.ffmpeg import container_of, discard_all_but, is_cover, open_media, packets_of
from gaintables.files.formats import LOSSY, OPUS_RATES
from gaintables.files.reading.joins import Part

DURATION_SLACK = 0.25  # s; encoders' priming and padding stay under it
_DECODING_STEP = 32  # packets
_TRAILER_BYTES = 2048  # for tags and the like
_INDEX_BYTES = 32  # for each packet, in containers that end in an index
_CUT_UNIT_BYTES = 1 << 16  # an Ogg page, or a broadcast's packet, that was cut short
_PCM = {
    **{"s8": "PCM_S8", "u8": "PCM_U8", "s16": "PCM_16", "s24": "PCM_24", "s32": "PCM_32", "s64": "PCM_32"},
    **{"f32": "FLOAT", "f64": "DOUBLE", "alaw": "ALAW", "mulaw": "ULAW"},
}


@dataclass
class Survey:
    path: Path
    rates: set[int] = field(default_factory=set)
    layouts: dict[int, av.AudioLayout] = field(default_factory=dict)  # the first for each number of channels
    encoding: str = LOSSY
    seconds: float = 0.0
    sound_bytes: int = 0
    skipped_bytes: int = 0  # in the largest stretch between two packets
    unread_bytes: int = 0
    is_short: bool = False  # of its stated duration
    _last_form: tuple[int, int] | None = None

    def add(self, media: InputContainer, sound: Any, part: Part) -> None:
        """Take in the `part` of the file that `media` has open."""
        container, self._last_form = container_of(media), None
        if container == "MP4":  # its index says where everything is, so the picture need not be read
            discard_all_but(media, sound)
        count = sound_count = ticks = reached = 0
        position = None
        ends: dict[Any, int] = {}
        for packet in packets_of(media):
            if not (size := packet.size):
                continue
            stream, count = packet.stream, count + 1
            if packet.pts is not None:
                ends[stream] = max(ends.get(stream, 0), packet.pts + (packet.duration or 0))
            # The packets of an Ogg page, or of a Matroska block, share one position.
            if (start := packet.pos) is not None and start != position:
                self.skipped_bytes = max(self.skipped_bytes, start - (reached or start))
                position, reached = start, max(start, reached)
            reached += size if position is not None else 0
            if stream is sound:
                if (
                    sound_count % _DECODING_STEP == 0
                    or self._is_unsure()
                    or packet.has_sidedata("new_extradata")
                ):
                    self._decode(packet, container)
                sound_count, ticks = sound_count + 1, ticks + (packet.duration or 0)
                self.sound_bytes += size
        if not sound_count and sound.cctx.name.startswith("pcm"):  # it is empty, and the header says the rest
            self._note(sound.cctx, sound.cctx, sound.cctx.sample_rate)
        self.seconds += float((ticks or sound.duration or 0) * sound.time_base)
        self.is_short |= _is_short(media, sound, ends)
        if container == "MP4":
            self.unread_bytes += self._unindexed_bytes(media, part)
        elif reached and container not in ("WAV", "W64", "AIFF", "CAF"):  # `chunks` accounts for those
            room = _trailer_room(media, count) + _CUT_UNIT_BYTES * (
                part.is_cut_off or container.startswith("MPEG")
            )
            start, stop = part.start + reached, part.stop
            with self.path.open("rb") as file:
                if stop - start > room and not is_filler(file, start, stop):
                    self.unread_bytes += stop - start

    def _is_unsure(self) -> bool:
        form = self._last_form
        return form is None or form[0] not in self.rates or form[1] not in self.layouts

    def _decode(self, packet: Any, container: str) -> None:
        """Headers can misstate the rate and the channels (HE-AAC), and they can change; a frame is right."""
        try:
            frames = packet.decode()
        except av.FFmpegError:
            return
        context = packet.stream.cctx
        for frame in frames:
            rate = frame.sample_rate
            if (container, context.name) == ("OGG", "opus"):
                # FFmpeg decodes at 48 kHz. The header has the rate that was recorded (RFC 7845, 5.1).
                recorded = int.from_bytes(context.extradata[12:16], "little") or rate
                rate = next((legal for legal in OPUS_RATES if legal >= recorded), rate)
            # Damage can pass for a frame of any format, so a change counts once it has been seen twice.
            form = rate, frame.layout.nb_channels
            if self._last_form in (None, form):
                self._note(context, frame, rate)
            self._last_form = form

    def _note(self, context: Any, frame: Any, rate: int) -> None:
        self.rates.add(rate)
        self.layouts.setdefault(frame.layout.nb_channels, frame.layout)
        self.encoding = _encoding(context, frame.format.name)

    def _unindexed_bytes(self, media: InputContainer, part: Part) -> int:
        """The bytes of an MP4's media that its index does not mention, if they are a real part."""
        with self.path.open("rb") as file:
            own = [box for box in mp4.boxes(file) if part.start <= box.start < part.stop]
        stored = sum(box.stop - box.body for box in own if box.label == b"mdat")

        def unindexed(media: InputContainer) -> int:
            left = stored - sum(entry.size for stream in media.streams for entry in stream.index_entries)
            return left if left > 4096 + stored / 10 else 0

        if not unindexed(media):
            return 0
        # What an editor trimmed off is no loss.
        with open_media(self.path, (part.start, part.stop), ignore_editlist="1") as untrimmed:
            return unindexed(untrimmed)


def _is_short(media: InputContainer, sound: Any, ends: dict[Any, int]) -> bool:
    if media.duration_estimation_method != "stream" or not media.duration:
        return False  # the duration is a guess from the bit rate or the last timestamp
    container, seconds = container_of(media), {stream: end * stream.time_base for stream, end in ends.items()}
    if container == "MATROSKA" or sound.duration is None:
        stated, found = media.duration / av.time_base, max(seconds.values(), default=0)
    else:
        stated, found = sound.duration * sound.time_base, seconds.get(sound, 0)
    return float(found) < float(stated) - (0.001 if container in ("FLAC", "AU", "NIST") else DURATION_SLACK)


def _trailer_room(media: InputContainer, packet_count: int) -> int:
    """The bytes that may rightly follow the last packet."""
    room = _TRAILER_BYTES
    if container_of(media) in ("MATROSKA", "AVI", "ASF", "MXF", "FLV"):
        room += _INDEX_BYTES * packet_count + (1 << 17) * (container_of(media) == "MXF")
    # Taggers put what they add at the end.
    tags = [media.metadata, *(stream.metadata for stream in media.streams)]
    tags += [chapter.get("metadata", {}) for chapter in media.chapters()]
    room += sum(64 + len(key) + 3 * len(text) for table in tags for key, text in table.items())
    room += sum(len(stream.data) for stream in media.streams.attachments)
    return room + (1 << 24) * (container_of(media) == "MATROSKA" and any(map(is_cover, media.streams)))


def _encoding(context: Any, sample_format: str) -> str:
    name, sample_format = context.codec.canonical_name, sample_format.removesuffix("p")
    if encoding := _PCM.get(name.removeprefix("pcm_").removesuffix("le").removesuffix("be")):
        return encoding
    if name == "adpcm_ima_qt":
        return "IMA_ADPCM"
    if not context.codec.lossless or (name == "dts" and sample_format == "flt"):
        return LOSSY
    if sample_format in ("flt", "dbl"):
        return "FLOAT"
    bits = context.bits_per_raw_sample or (24 if sample_format == "s32" else 16)
    return "PCM_S8" if bits <= 8 else "PCM_16" if bits <= 16 else "PCM_24" if bits <= 24 else "PCM_32"
