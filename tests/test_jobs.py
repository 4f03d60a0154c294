import io
import threading
from concurrent.futures import ThreadPoolExecutor

from gaintables.jobs import run_jobs, submitted, tracked


def test_results_come_in_order_from_other_processes():
    assert list(run_jobs(lambda number: number**2, range(5))) == [0, 1, 4, 9, 16]


def test_jobs_that_have_not_started_are_dropped():
    release = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with submitted(release.wait, [60] * 5, pool) as futures:
            pass
        release.set()
    assert all(future.cancelled() for future in futures[1:])


def test_bar_is_drawn_only_on_a_terminal_and_its_label_stays_text(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for is_terminal in True, False:
        monkeypatch.setattr("sys.stderr", screen := io.StringIO())
        screen.isatty = is_terminal.__bool__
        assert list(tracked("abc", "take [red]")) == ["a", "b", "c"]
        assert "take [red]" in screen.getvalue() if is_terminal else not screen.getvalue()
