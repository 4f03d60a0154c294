"""Which loudspeaker each channel is for, as the channel mask of WAVE_FORMAT_EXTENSIBLE."""

from gaintables.errors import GaintablesError
from gaintables.files.source import Source

# FFmpeg's names for the mask's bits, from the lowest. Channels come in this order.
NAMES = (
    *("FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC"),
    *("SL", "SR", "TC", "TFL", "TFC", "TFR", "TBL", "TBC", "TBR"),
)
# For each number of channels, the order of Vorbis I, section 4.3.9. Opus and FLAC have the same speakers.
_VORBIS = {
    1: "FC",
    2: "FL FR",
    3: "FL FC FR",
    4: "FL FR BL BR",
    5: "FL FC FR BL BR",
    6: "FL FC FR BL BR LFE",
    7: "FL FC FR SL SR BC LFE",
    8: "FL FC FR SL SR BL BR LFE",
}
_BACK, _BACK_CENTRE, _SIDE = 0x30, 0x100, 0x600


def mask_of(names: list[str]) -> int:
    """0 unless every channel has a speaker of its own in `NAMES`."""
    known = set(names) & set(NAMES)
    return sum(1 << NAMES.index(name) for name in known) if len(known) == len(names) else 0


def wav_order(names: list[str]) -> list[int]:
    """The indices that put channels with these names, which have a mask, in its order."""
    return sorted(range(len(names)), key=lambda channel: NAMES.index(names[channel]))


def usual_mask(channels: int) -> int:
    return mask_of(_VORBIS.get(channels, "").split())


def stated_mask(source: Source) -> int:
    """The mask, if it places every channel and says more than "mono" or "stereo"."""
    return source.speakers if source.speakers.bit_count() == source.channels > 2 else 0


def with_back_pair(mask: int) -> int:
    """A lone surround pair goes by either name, and most codecs call it "back"."""
    return mask ^ (_SIDE | _BACK) if mask & (_SIDE | _BACK | _BACK_CENTRE) == _SIDE else mask


def has_unusual_speakers(source: Source) -> bool:
    """Whether a player that is told only the number of channels would place them wrongly."""
    return with_back_pair(stated_mask(source)) not in (0, usual_mask(source.channels))


def vorbis_order(source: Source) -> list[int]:
    """The indices that put the channels in Ogg's order, which implies their speakers."""
    if has_unusual_speakers(source):
        names = " ".join(name for bit, name in enumerate(NAMES) if source.speakers >> bit & 1)
        raise GaintablesError(
            f"{source.name} is for the speakers {names}, which Ogg lacks: write .flac or .wav"
        )
    if source.channels not in _VORBIS:
        return list(range(source.channels))
    order = wav_order(_VORBIS[source.channels].split())
    return [order.index(channel) for channel in range(source.channels)]
