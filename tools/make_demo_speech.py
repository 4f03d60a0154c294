"""Make the demo's synthetic speech with Piper's en_US-ljspeech voice (trained on public-domain recordings).

Needs `pip install piper-tts huggingface_hub`.
"""

from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

TEXT = "The night train left the harbour in heavy rain. Nobody on the platform could hear the whistle."
MODEL = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RATE = 16_000

voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", MODEL + end) for end in ("", ".json")))
pause = np.zeros(int(0.3 * voice.config.sample_rate))
parts = [pause]
# Without the voice's random variation, every run gives the same clip.
for sentence in voice.synthesize(TEXT, SynthesisConfig(noise_scale=0, noise_w_scale=0)):
    parts += [sentence.audio_float_array, pause]
speech = resample_poly(np.concatenate(parts), RATE, voice.config.sample_rate)
soundfile.write(Path(__file__).parents[1] / "gaintables/demo/speech.flac", 0.5 * speech, RATE)
