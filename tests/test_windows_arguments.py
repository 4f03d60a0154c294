import pytest

from gaintables import cli


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("take[1].wav", ["take[1].wav"]),
        ("take[1].*", ["take[1].wav"]),
        ("t*.wav", ["take1.wav", "take[1].wav"]),
        ("take?.wav", ["take1.wav"]),
        ("*.h5", ["*.h5"]),
        ("$HOME.wav", ["$HOME.wav"]),
        ("~root", ["~root"]),
        ("~/out/", ["/home/ann/out/"]),
    ],
)
def test_only_what_cannot_be_a_files_name_is_expanded(tmp_path, monkeypatch, given, expected):
    for name in ("take1.wav", "take[1].wav"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/ann")
    assert cli._expanded([given]) == expected
