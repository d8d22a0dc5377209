"""Runs unruly.cob in the sandbox of a pod, against a file and a listener of its own, and prints what happened."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from hopperline.domains.cobol.execution.host import GNUCOBOL
from hopperline.sandbox import Sandbox

with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
    sandbox, folder, outside = Sandbox(toolchain=GNUCOBOL), Path(name) / "own", Path(name) / "expected"
    folder.mkdir()
    outside.write_text("the secret")
    shutil.copy("unruly.cob", folder)
    compiled = sandbox.run(["cobc", "-x", "-free", "unruly.cob"], folder, 120, spawns=True)
    assert compiled.status == 0, compiled.output

    def do(deed, target="", seconds=60):
        return sandbox.run(["./unruly", deed, str(target)], folder, seconds)

    status = dict(line.split(":\t", 1) for line in Path("/proc/self/status").read_text().splitlines() if ":\t" in line)
    seen = {
        "pod": {"uid": os.getuid(), **{key: status[key] for key in ("CapEff", "NoNewPrivs", "Seccomp")}},
        "check": sandbox.check(),
        "read": do("read", outside).output.strip(),
        "read, unconfined": subprocess.check_output([folder / "unruly", "read", outside], text=True).strip(),
        "write its own": do("write", "mine").output.strip(),
        "write": do("write", outside).output[:2],
        "outside": outside.read_text(),
        "system": do("system", "true").ending,
        "connect": do("connect", listener.getsockname()[1]).ending,
        "sleep": do("sleep", seconds=0.2).ending,
        "flood": do("flood").ending,
    }
print(json.dumps(seen))
