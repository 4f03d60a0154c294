"""The commands that enhance audio: `demo`, `enhance` and `live`."""

import sys
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

from gaintables.cli.cluster import Scheduler, executor_at
from gaintables.cli.folders import show_report
from gaintables.cli.terminal import say, warn
from gaintables.errors import GaintablesError

app = typer.Typer()

MethodName = Annotated[
    str, Option("--method", "-m", metavar="NAME", help="A method's name, or a table file.")
]
MaxAttenuation = Annotated[
    float | None, Option(metavar="DB", help="Turn noise down by at most this much: less is gentler.")
]
Noise = Annotated[Path | None, Option(metavar="FILE", help="A recording of the noise alone, to start from.")]
LinkChannels = Annotated[
    bool, Option("--link-channels", help="One gain for all channels, keeping the image.")
]


def _announcing_compilation() -> AbstractContextManager[None]:
    from gaintables.runtime.internals.compiling import on_compile

    return on_compile(
        lambda: warn("Compiling for this computer. It takes some seconds, on the first run only.")
    )


@app.command()
def demo(
    folder: Annotated[Path, Argument(help="Where to write the two files.")] = Path(),
    method: MethodName = "default",
) -> None:
    """Enhance a built-in clip, and measure the result."""
    from gaintables.demo import SNR_DB, clip
    from gaintables.evaluation.demo import measure
    from gaintables.files.pcm import encode
    from gaintables.files.writing.wav import Header
    from gaintables.storage.atomic import atomic_write

    clean, noisy, rate = clip()
    with _announcing_compilation():
        measured = measure(clean, noisy, rate, method)
    say(f"{len(clean) / rate:.1f} s of synthetic speech in pink noise at {SNR_DB:g} dB SNR, method {method}")
    for name, (before, after) in measured.scores_db.items():
        say(f"  {name:<14}{before:5.1f} dB before, {after:4.1f} dB after ({after - before:+.1f} dB)")
    say(f"  {'Speed':<14}{measured.times_real_time:,.0f} times real time, on one core")

    folder.mkdir(parents=True, exist_ok=True)
    header = Header(rate, 1, "PCM_16").pack(len(noisy))
    contents = [header + encode(audio, "PCM_16") for audio in (noisy, measured.enhanced)]
    # The first pair of names that are free, or hold these very bytes from an earlier run.
    for number in count(1):
        paths = [folder / f"demo{number if number > 1 else ''}-{when}.wav" for when in ("before", "after")]
        files = dict(zip(paths, contents, strict=True))
        if all(not path.exists() or _holds(path, content) for path, content in files.items()):
            break
    for path, content in files.items():
        with atomic_write(path) as scratch:
            scratch.write_bytes(content)
    say(f"Listen to {paths[0]} and {paths[1]}")


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


@app.command()
def enhance(
    source: Annotated[
        Path, Argument(metavar="IN", help="An audio or video file, a folder, or - for a pipe.")
    ],
    target: Annotated[
        Path,
        Argument(
            metavar="OUT", readable=False, help="A file, whose suffix picks the format; a folder; or -."
        ),
    ],
    method_name: Annotated[
        str | None,
        Option(
            "--method",
            "-m",
            metavar="NAME",
            help="A method's name, or a table file.  [default: default; with --tracker, em-lsa]",
        ),
    ] = None,
    tracker: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The noise tracker: spp, minimum-statistics, high-resolution, or fixed at --noise.",
        ),
    ] = None,
    max_attenuation_db: MaxAttenuation = None,
    noise: Annotated[
        str | None,
        Option(
            metavar="FILE|START:END",
            help="The noise alone, to start from: a recording, or seconds of the input, such as 0:1.5.",
        ),
    ] = None,
    link_channels: LinkChannels = False,
    track: Annotated[
        int | None, Option(metavar="N", help="Which of several sound tracks to enhance, from 1.")
    ] = None,
    bit_rate_kbps: Annotated[
        float | None, Option(metavar="KBPS", help="Of a lossy output.  [default: about the input's]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace outputs that exist.")] = False,
    raw: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="Pipes carry no header: s16le, s24le, s32le, f32le, f64le, u8, alaw, mulaw.",
        ),
    ] = None,
    rate: Annotated[
        int | None, Option(metavar="HZ", help="Of raw input; alone, it implies --raw s16le.")
    ] = None,
    channels: Annotated[int | None, Option(metavar="N", help="Of raw input.  [default: 1]")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Reduce the noise in a file, a folder or a pipe."""
    from gaintables.files import Raw, enhance_file, enhance_folder
    from gaintables.files.source import STANDARD_STREAM
    from gaintables.methods import as_method

    # The fitted methods have no tracker to exchange.
    method = as_method(method_name or ("em-lsa" if tracker else "default"))
    if tracker:
        method = replace(method, tracker=cast(Any, tracker))  # `Method` checks the name
    layout = None
    if (raw, rate, channels) != (None, None, None):
        layout = Raw(raw or "s16le", rate, 1 if channels is None else channels)
    options: dict[str, Any] = {
        "max_attenuation_db": max_attenuation_db,
        "noise": noise,
        "link_channels": link_channels,
        "track": track,
        "bit_rate_kbps": bit_rate_kbps,
        "force": force,
        "progress": True,
    }
    if source == STANDARD_STREAM or not source.is_dir():
        if scheduler:
            raise GaintablesError(f"--scheduler spreads a folder's files, and {source} is not a folder")
        # A reader that has heard enough, such as `head` or a player, is no error.
        with _announcing_compilation(), suppress(BrokenPipeError):
            enhance_file(source, target, method, raw=layout, **options)
        return

    if layout or target == STANDARD_STREAM:
        raise GaintablesError(
            "pipes and raw samples go one file at a time: name a folder for a folder's output"
        )
    with _announcing_compilation(), executor_at(scheduler) as executor:
        report = enhance_folder(source, target, method, executor=executor, **options)
    show_report(report)
    if report.failed:
        raise typer.Exit(1)


@app.command()
def live(
    input_device: Annotated[
        str | None, Option("--input", metavar="DEVICE", help="A number or part of a name.")
    ] = None,
    output_device: Annotated[str | None, Option("--output", metavar="DEVICE", help="Likewise.")] = None,
    list_devices: Annotated[bool, Option("--list", help="List the devices and stop.")] = False,
    method: MethodName = "low-latency",
    max_attenuation_db: MaxAttenuation = None,
    noise: Noise = None,
    link_channels: LinkChannels = False,
    rate: Annotated[int | None, Option(metavar="HZ", help="[default: the input device's]")] = None,
    channels: Annotated[int, Option(metavar="N")] = 1,
    block_ms: Annotated[float, Option(metavar="MS", help="Raise it if there are dropouts.")] = 10,
    seconds: Annotated[float | None, Option(metavar="S", help="Stop after this long, not at Ctrl-C.")] = None,
) -> None:
    """Enhance a microphone as you speak. Wear headphones."""
    from gaintables.files.enhancing import settings_of
    from gaintables.files.live import DeviceError, describe_devices, run

    if list_devices:
        for line in describe_devices() or ["No audio devices."]:
            say(line)
        return
    if not 0 < block_ms <= 1000:
        raise GaintablesError(f"--block-ms is {block_ms:g}: give more than 0 and at most 1000")
    settings = settings_of(method, max_attenuation_db, link_channels, noise)
    heard, played = (
        int(name) if name and name.isdecimal() else name for name in (input_device, output_device)
    )
    meters = run(settings, (heard, played), rate, channels, block_ms / 1000)
    try:
        with _announcing_compilation():
            meter = next(meters)
    except DeviceError as error:
        raise GaintablesError(f"{error}: see the devices with `gaintables live --list`") from error
    with closing(meters), suppress(KeyboardInterrupt):
        warn(f"{meter.describe_latency()}. Ctrl-C stops.")
        for _ in meters:
            if seconds is not None and meter.seconds >= seconds:
                break
            if sys.stderr.isatty():
                print(meter.take_reading(), end="\r", file=sys.stderr, flush=True)
    warn(f"Stopped after {meter.seconds:.1f} s: {meter.take_reading()}")
