"""The build hook that compiles the usual kernels, so that a first command compiles nothing."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PREBUILT = "nearkin/core/compiling/prebuilt"


class PrebuildHook(BuildHookInterface):
    """Runs `nearkin.prebuild` for this Python and this CPU. On any other, kernels compile at first use."""

    def initialize(self, version, build_data):
        source = Path(self.root, "src")
        self.scratch = tempfile.TemporaryDirectory()
        folder = Path(self.scratch.name, "prebuilt")
        command = [sys.executable, "-m", "nearkin.prebuild", str(folder)]
        # Not through PYTHONPATH, from which pip drops the folder of an earlier editable install.
        if subprocess.run(command, cwd=source).returncode:
            self.app.display_warning("No kernels could be prebuilt, so each will compile at its first use.")
        elif version == "editable":
            shutil.rmtree(source / PREBUILT, ignore_errors=True)
            shutil.copytree(folder, source / PREBUILT)
        else:
            build_data["force_include"][str(folder)] = PREBUILT
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
