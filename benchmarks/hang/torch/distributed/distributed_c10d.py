"""Stands in for PyTorch's, since 512 real ranks would not fit on one machine."""

import signal


def all_reduce() -> None:
    signal.pause()
