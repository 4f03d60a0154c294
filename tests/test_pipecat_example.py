"""The example filter inside pipecat's own input transport and pipeline."""

import asyncio
from importlib.util import find_spec

import numpy as np
import pytest

import gaintables as gt
from tests.signals import RATE, hiss, level_db


@pytest.mark.skipif(not find_spec("pipecat"), reason="needs pipecat-ai")
def test_a_pipecat_transport_enhances_its_audio_and_obeys_control_frames():
    from pipecat.frames.frames import FilterEnableFrame, FilterUpdateSettingsFrame, InputAudioRawFrame
    from pipecat.tests.utils import SleepFrame, run_test
    from pipecat.transports.base_input import BaseInputTransport
    from pipecat.transports.base_transport import TransportParams

    from examples.pipecat_filter import GaintablesFilter

    class Microphone(BaseInputTransport):
        async def start(self, frame):
            await super().start(frame)
            await self.set_transport_ready(frame)

    seconds, stream = np.int16(hiss(4) * 32_768).reshape(4, RATE), gt.Enhancer(RATE)
    controls = [], [FilterEnableFrame(False)], [FilterUpdateSettingsFrame({"max_attenuation_db": 6})]
    sent = []
    for second, control in zip(seconds, [*controls, [FilterEnableFrame(True)]], strict=True):
        packets = [InputAudioRawFrame(packet.tobytes(), RATE, 1) for packet in np.split(second, 50)]
        sent += [*control, SleepFrame(0.2), *packets, SleepFrame(0.5)]
    params = TransportParams(
        audio_in_enabled=True, audio_in_sample_rate=RATE, audio_in_filter=GaintablesFilter()
    )
    received, _ = asyncio.run(
        run_test(Microphone(params), frames_to_send=sent, expected_down_frames=[InputAudioRawFrame] * 200)
    )

    heard = np.frombuffer(b"".join(frame.audio for frame in received), np.int16).reshape(4, RATE)
    np.testing.assert_allclose(heard[0], stream.process(seconds[0]), atol=1)
    np.testing.assert_array_equal(heard[2, stream.latency :], seconds[2, : -stream.latency])
    assert level_db(seconds[3]) - level_db(heard[3, RATE // 4 :]) == pytest.approx(6, abs=1)
