"""An exported enhancer on a Cortex-M4F, built by arm-none-eabi-gcc and run by QEMU."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gaintables as gt

BUILD = (
    "arm-none-eabi-gcc -O2 -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -Wall -Wextra -Werror -I. "
    "-nostartfiles -Wl,-e,reset,--section-start=.vectors=0,-Ttext=16,-Tbss=0x20000000 -o firmware.elf"
)
RUN = "qemu-system-arm -M mps2-an386 -display none -semihosting -icount shift=0 -kernel firmware.elf"
INSTRUCTIONS_PER_TICK = 40  # each takes 1 ns of QEMU's clock, and the board's SysTick runs at 25 MHz


class Run(NamedTuple):
    output: np.ndarray
    flash_bytes: int  # of the whole firmware
    state_bytes: int
    stack_bytes: int
    instructions: float  # for a second of audio


def run_on_cortex(method, audio: np.ndarray, rate: int, folder: Path, **options) -> Run:
    """`audio` is int16, in whole blocks of 10 ms. The files go into `folder`, and `options` to `export`."""
    gt.export(method, folder / "enh.h", rate=rate, **options)
    audio.tofile(folder / "in.raw")
    subprocess.run([*BUILD.split(), Path(__file__).with_name("firmware.c")], cwd=folder, check=True)
    subprocess.run(RUN.split(), cwd=folder, check=True, capture_output=True, timeout=300)
    sizes = subprocess.check_output(["arm-none-eabi-size", "firmware.elf"], cwd=folder, text=True)
    text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
    ticks, stack = np.fromfile(folder / "counts.raw", np.uint32).tolist()
    instructions = ticks * INSTRUCTIONS_PER_TICK * rate / len(audio)
    return Run(np.fromfile(folder / "out.raw", np.int16), text + data, data + bss, stack, instructions)
