"""`tfpointseg doctor`."""

from tfpointseg.terminal import echo


def doctor() -> None:
    """Show versions, devices and the active kernels, and check each GPU against the CPU."""
    from tfpointseg.ops.diagnosis import findings

    for topic, fact in findings():
        echo(f"{topic:<14}{fact}")
