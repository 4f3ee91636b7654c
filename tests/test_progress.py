import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from tfpointseg import progress


@pytest.fixture
def work(monkeypatch):
    """Does ten steps of 25 seconds each, without a terminal, and returns the logged lines."""
    clock, logger = Mock(return_value=0), Mock()
    monkeypatch.setattr(progress, "monotonic", clock)
    monkeypatch.setattr(progress, "logger", logger)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")

    def work(**options):
        with progress.progress_bar("Labelling", total=10, **options) as update:
            for _ in range(10):
                clock.return_value += 25
                update(advance=1)
        return [call.args[0] % call.args[1:] for call in logger.info.call_args_list]

    return work


def test_a_log_file_gets_the_time_left_once_a_minute(work):
    assert work() == [
        "Labelling: 30%, 0:02:55 left",
        "Labelling: 60%, 0:01:40 left",
        "Labelling: 90%, 0:00:25 left",
    ]


def test_nothing_is_logged_inside_another_bar_or_for_a_caller_that_logs_for_itself(work):
    with progress.progress_bar("Outer", total=1), ThreadPoolExecutor() as pool:
        assert pool.submit(work).result() == work() == []
    assert work(log_lines=False) == []


def test_a_terminal_gets_a_bar_instead(work, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert work() == []
    assert "100%" in capsys.readouterr().err


def test_a_message_erases_the_bar_first_and_stays_text(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    logger, handler = logging.getLogger("tfpointseg"), logging.StreamHandler()
    monkeypatch.setattr(logger, "handlers", [handler])
    with progress.progress_bar("Labelling", total=10):
        logger.warning("[red]a.laz is empty")
    assert "\x1b[2K[red]a.laz is empty\n" in capsys.readouterr().err
    assert handler.stream is sys.stderr
