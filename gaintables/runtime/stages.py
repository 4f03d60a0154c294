"""The frame loop's analysis and synthesis of a whole signal, for `Stages`."""

from gaintables.runtime import stft
from gaintables.runtime.arrays import copy
from gaintables.runtime.channel import HEADER_WORDS
from gaintables.runtime.framing import add_frame, drop_hop, finished_hop, newest_hop, take_frame
from gaintables.runtime.internals.compiling import compiled
from gaintables.runtime.internals.lanes import Floats
from gaintables.runtime.loop import Loop


@compiled
def analyse(loop: Loop, hops: Floats, spectra: Floats, headers: Floats) -> None:
    """For each row of `hops`, give the spectrum that it completes and the channel's record at that time."""
    plan, state = loop.plan, loop.states[0]
    for row in range(len(hops)):
        copy(hops[row], newest_hop(plan, state))
        take_frame(plan, state, loop.windowed)
        drop_hop(plan, state)
        stft.forward(plan.stft, loop.windowed, spectra[row], loop.stft_scratch)
        copy(state[:HEADER_WORDS], headers[row])


@compiled
def synthesise(loop: Loop, spectra: Floats, headers: Floats, offset_gain: float, hops: Floats) -> None:
    """The reverse of `analyse`: each row of `hops` gets what that frame finishes."""
    plan, state = loop.plan, loop.states[0]
    for row in range(len(hops)):
        copy(headers[row], state)
        stft.inverse(plan.stft, spectra[row], loop.windowed, loop.stft_scratch)
        add_frame(plan, state, loop.windowed, offset_gain, offset_gain)
        copy(finished_hop(plan, state), hops[row])
