import pytest

import gaintables as gt
from gaintables.cli.terminal import with_flags


def test_the_command_names_its_own_options_as_remedies(tmp_path):
    with pytest.raises(gt.GaintablesError) as no_noise:
        gt.Enhancer(16_000, method=gt.Method("em-lsa", tracker="fixed"))
    with pytest.raises(gt.GaintablesError) as no_rate:
        gt.export("default", tmp_path / "enh.h")
    assert with_flags(str(no_noise.value)).endswith("give one with --noise")
    assert with_flags(str(no_rate.value)).endswith("give a .h file and --rate")
