"""A user's shell, with an env_vars of their own."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from signal import SIGKILL

from hopperline.kubernetes.manifests import render

from driving import ROOT, Outcome

TOOLS = Path(sys.prefix) / "cluster" / "bin"
"""Where `make setup-slow` puts etcd and Kubernetes."""
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(TOOLS), os.environ["PATH"]])
FABRICS = ("azure", "aws", "hyperpod", "gke", "none")
MANIFESTS = sorted(
    str(path.relative_to(ROOT)) for pattern in ("0?-*/*.yaml", "kubernetes/*.yaml") for path in ROOT.glob(pattern)
)
SHARED = ("kubernetes/namespace.yaml", "kubernetes/service-account.yaml", "kubernetes/volume.yaml")


@dataclass(frozen=True)
class Terminal:
    folder: Path
    settings: dict = field(default_factory=dict)
    """The lines of env_vars.example that the user has edited."""
    kubeconfig: Path = Path(os.devnull)
    prefix: tuple = ()

    def but(self, **settings):
        return replace(self, settings=self.settings | settings)

    def _command(self, script):
        text = (ROOT / "env_vars.example").read_text()
        for name, value in self.settings.items():
            line = f"{name}={shlex.quote(str(value))}"
            text, count = re.subn(rf"(?m)^(export )?{name}=.*", lambda old, new=line: (old[1] or "") + new, text)
            assert count == 1, name
        (self.folder / "env_vars").write_text(text)
        sourced = f"source {shlex.quote(str(self.folder / 'env_vars'))} && cd {shlex.quote(str(ROOT))} || exit"
        script = f"set -o pipefail; cd {shlex.quote(str(self.folder))}; {sourced}\n{script}"
        environment = {"PATH": PATH, "HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig), "LANG": "C.UTF-8"}
        environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")  # so that a copy of the checkout tests itself
        return {"args": [*self.prefix, "bash", "-c", script], "env": environment, "text": True}

    def run(self, script, expect=0, stdin=""):
        """In the checkout, after `source env_vars`."""
        done = subprocess.run(**self._command(script), input=stdin, capture_output=True, timeout=600)
        assert done.returncode == expect, done.stdout + done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    @contextmanager
    def started(self, command):
        """Yields the process, and the file that has its output."""
        output = self.folder / "output"
        with output.open("w") as file:
            process = subprocess.Popen(
                **self._command(f"exec {command}"), stdout=file, stderr=file, start_new_session=True
            )
            try:
                yield process, output
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, SIGKILL)
                process.wait()

    def apply(self, *files, options=""):
        return self.run(f'cat {" ".join(files)} | envsubst "$ENVSUBST_VARS" | kubectl apply {options} -f -')

    def variables(self):
        return dict(pair.split("=", 1) for pair in self.run("env -0").out.split("\0") if pair)

    def rendered(self, *files):
        variables = self.variables()
        return [item for file in files for item in render(file, variables)]
