"""The command line of the experiments that need no folder of runs."""

import argparse


def argument_parser(
    description: str | None, records: bool = True, seeds: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if records:
        parser.add_argument("records", help="a folder that `tfpointseg build` wrote")
    if seeds:
        parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    return parser
