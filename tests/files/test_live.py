"""Real PortAudio, on a private PulseAudio server whose two null sinks are the room and the headphones."""

import os
import re
import signal
import subprocess
from importlib.util import find_spec

import numpy as np
import pytest

import gaintables as gt
from gaintables.demo import clip
from tests.files.support import RATE, needs, run, start, wait_until, write

pytestmark = [
    needs("pulseaudio", "paplay", "parec"),
    pytest.mark.skipif(not find_spec("sounddevice"), reason="needs the live extra"),
]


@pytest.fixture
def studio(tmp_path_factory):
    """The server, and an environment in which it is the only audio system."""
    home = tmp_path_factory.mktemp("pa")
    (home / "alsa.conf").write_text(
        'pcm.microphone { type pulse device "room.monitor" }\npcm.headphones { type pulse device "ears" }\n'
        "pcm.unusable { type plug }\n"  # PortAudio 19.6 fails an assertion if every listed device opens
    )
    environment = os.environ | {
        "PULSE_SERVER": f"unix:{home}/socket",
        "ALSA_CONFIG_PATH": f"{home}/alsa.conf",
        "JACK_DEFAULT_SERVER": f"absent-{os.getpid()}",
        "PULSE_COOKIE": f"{home}/cookie",
        "JACK_NO_START_SERVER": "1",
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={home}/absent",
        "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={home}/absent",
        **dict.fromkeys(
            ("PULSE_RUNTIME_PATH", "PULSE_STATE_PATH", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"), str(home)
        ),
    }
    environment.pop("DISPLAY", None)
    modules = [
        f"module-null-sink sink_name={name} rate={RATE} channels=1 norewinds=1" for name in ("room", "ears")
    ]
    modules.append(f"module-native-protocol-unix socket={home}/socket auth-anonymous=1 auth-cookie-enabled=0")
    command = [
        "pulseaudio",
        "-n",
        "--exit-idle-time=-1",
        "--realtime=no",
        "--high-priority=no",
        "--disable-shm",
    ]
    gt.Enhancer(RATE)  # compiled once, here
    with subprocess.Popen([*command, *(f"--load={module}" for module in modules)], env=environment) as server:
        try:
            wait_until(lambda: (home / "socket").exists() or server.poll() is not None)
            listing = run("live", "--list", env=environment)
            if "PortAudio library not found" in listing.stderr or b"No audio devices" in listing.stdout:
                pytest.skip("needs PortAudio and ALSA's PulseAudio plugin")
            assert b"microphone" in listing.stdout
            yield environment
        finally:
            server.terminate()


def level_db(audio, quantile):
    """A quantile of the levels of the 50 ms pieces that hold no digital silence."""
    pieces = audio[: len(audio) // 800 * 800].reshape(-1, 800)
    pieces = pieces[np.mean(pieces == 0, axis=1) < 0.2]
    return 10 * np.log10(np.quantile(np.mean(pieces**2, axis=1), quantile))


def test_speech_passes_noise_falls_and_ctrl_c_stops(studio, tmp_path):
    _, noisy, _ = clip()
    devices = ["--input", "microphone", "--output", "headphones", "--rate", RATE, "--block-ms", 50]
    record = [
        "parec",
        "-d",
        "ears.monitor",
        "--format=float32le",
        f"--rate={RATE}",
        "--channels=1",
        "--latency-msec=50",
    ]
    with (
        (tmp_path / "heard").open("wb") as heard,
        subprocess.Popen(record, env=studio, stdout=heard) as recorder,
        start("live", *devices, env=studio) as live,
    ):
        try:
            assert re.search(rb"16000 Hz, latency \d+ ms", live.stderr.readline())
            subprocess.run(
                ["paplay", "-d", "room", write(tmp_path / "a.wav", noisy)], env=studio, check=True, timeout=60
            )
        finally:
            live.send_signal(signal.SIGINT)
            recorder.terminate()
        assert re.search(rb"Stopped after .*dropouts \d+", live.stderr.read())
    assert live.returncode == 0
    # A busy machine drops blocks, so levels are compared and not samples.
    heard = np.fromfile(tmp_path / "heard", "<f4")
    assert level_db(heard, 0.95) == pytest.approx(level_db(noisy, 0.95), abs=4)
    assert level_db(heard, 0.15) < level_db(noisy, 0.15) - 6


def test_devices_by_number_for_a_set_time(studio):
    result = run("live", "--input", 0, "--output", 1, "--seconds", 0.3, env=studio)
    assert result.returncode == 0
    assert float(re.search(r"Stopped after (\S+) s", result.stderr)[1]) >= 0.3


def test_unknown_device_is_one_line(studio):
    result = run("live", "--input", "gramophone", env=studio)
    assert result.returncode == 1
    assert re.fullmatch(r"error: .*gramophone.*--list`\n", result.stderr)


def test_losing_the_device_is_an_error_and_not_a_hang(studio):
    with start(
        "live", "--input", "microphone", "--output", "headphones", "--block-ms", 50, env=studio
    ) as live:
        try:
            assert b"latency" in live.stderr.readline()
            streams = ["pactl", "list", "short", "source-outputs"]
            wait_until(lambda: subprocess.check_output(streams, env=studio))
            subprocess.run(["pactl", "unload-module", "module-native-protocol-unix"], env=studio)
            _, complaint = live.communicate(timeout=20)
        finally:
            live.kill()
    assert live.returncode == 1
    assert complaint.splitlines()[-1].startswith(b"error: the audio device stopped")
