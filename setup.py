"""Builds the op library from custom_ops/. docs/install.md describes the variables that steer it."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, OptionError

# A build frontend does not put the project's folder on the import path.
ROOT = Path(__file__).parent
toolchain = SimpleNamespace(**runpy.run_path(str(ROOT / "custom_ops/toolchain.py")))
runpy.run_path(str(ROOT / "tfpointseg/quiet.py"))["silence_tensorflow_import"]()


def cuda_architectures() -> list[int]:
    """The architectures to compile for; none means a CPU build."""
    choice = os.environ.get("TFPOINTSEG_CUDA", "")
    if choice not in ("", "0", "1"):
        raise OptionError(f"TFPOINTSEG_CUDA is {choice!r}; set it to 0 or 1, or unset it.")
    if choice == "0":
        return []
    supported = toolchain.supported_architectures()
    # CUDA 11.8 brought both this architecture and the launch function that the kernels use.
    if 90 not in supported:
        if choice == "1":
            raise OptionError(
                "TFPOINTSEG_CUDA is 1, but no nvcc 11.8 or later is on the PATH or in $CUDA_HOME/bin."
            )
        return []
    listed = os.environ.get("TFPOINTSEG_CUDA_ARCHITECTURES", "").strip()
    if not listed:
        return [number for number in toolchain.COMMON_ARCHITECTURES if number in supported]
    wanted = re.split(r"[,;\s]+", listed.replace("sm_", "").replace(".", ""))
    if not set(wanted) <= set(map(str, supported)):
        raise OptionError(f"TFPOINTSEG_CUDA_ARCHITECTURES is {listed!r}, but this nvcc knows {supported}.")
    return sorted(set(map(int, wanted)))


class BuildOps(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        """TensorFlow's ABI changes with its minor version, so the name carries it. See ops/library.py."""
        import tensorflow as tf

        return f"{Path(*fullname.split('.'))}-tf{tf.__version__.rpartition('.')[0]}.so"

    def build_extension(self, ext: Extension) -> None:
        import tensorflow as tf

        # -isystem silences the warnings of TensorFlow's headers.
        flags = [
            "-O1",
            "-Wall",
            *(re.sub("^-I", "-isystem", flag) for flag in tf.sysconfig.get_compile_flags()),
        ]
        architectures = cuda_architectures()
        names = " ".join(f"sm_{number}" for number in architectures)
        cuda_flags = [f'-DPOINTSEG_CUDA="{names}"'] if architectures else []
        units = [
            toolchain.cpp_unit(toolchain.SOURCES / "kernels/registry.cc", *flags, *cuda_flags),
            toolchain.cpp_unit(toolchain.SOURCES / "kernels/schemas.cc", *flags),
            *(toolchain.cuda_units(architectures) if architectures else []),
            *toolchain.cpu_units(),
        ]
        link_flags = [*(toolchain.cuda_link_flags() if architectures else []), *tf.sysconfig.get_link_flags()]
        try:
            library = toolchain.build_library(units, link_flags, Path(self.build_temp))
        except subprocess.CalledProcessError as error:
            if error.cmd[0] == toolchain.NVCC:
                remedy = "Set TFPOINTSEG_CUDA=0 to build without CUDA."
            else:
                remedy = "Set CXX to another C++17 compiler, or to `none` to use slower stock TensorFlow ops."
            raise CompileError(f"{error.cmd[0]} failed; its message is above. {remedy}") from error
        self.copy_file(str(library), self.get_ext_fullpath(ext.name))
        print(f"built the op library for the CPU{f' and CUDA ({names} and PTX)' if names else ' only'}")

    def copy_file(self, infile: str, outfile: str, *_args: object, **_options: object) -> tuple[str, bool]:
        """Swaps the file in whole, since a running process may have the old one mapped."""
        target = Path(outfile)
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(infile, target.with_name(f".partial-{target.name}"))).replace(target)
        return outfile, True


def extensions() -> list[Extension]:
    """The op library, where it can be built. Without it the package is pure Python."""
    if sys.platform != "linux":
        cause = "The op library builds on Linux only"
    elif not shutil.which(toolchain.COMPILER[0]):
        cause = f"{toolchain.COMPILER[0]} is missing"
    else:
        return [Extension("tfpointseg.ops.libpointseg", sources=[])]
    print(f"warning: {cause}, so tfpointseg will use slower stock TensorFlow ops.", file=sys.stderr)
    return []


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildOps})
