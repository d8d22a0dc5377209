"""Builds the Dockerfile's `cpu` target with buildah, on a base made by debootstrap, so that no registry is needed."""

import shutil
import ssl
import subprocess
from pathlib import Path

from driving import ROOT

IMAGE = "localhost/hopperline:drill"
RAY_IMAGE = "localhost/hopperline:drill-ray"
"""Stands in for the GPU image: the same system and Python, with `ray` and the libraries that kuberay.py mounts."""
_RAY = "#!/opt/venv/bin/python\nimport sys\nfrom ray.scripts.scripts import main\nsys.exit(main())\n"
PAUSE = "localhost/pause:drill"


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


def build_images(folder):
    """Returns the archives of the two images and of the pods' pause image."""

    def buildah(*arguments):
        store = ("--root", folder / "store", "--runroot", folder / "state", "--storage-driver", "vfs")
        return _run("buildah", *store, *arguments)

    def from_files(name, source, target, *settings):
        container = buildah("from", "scratch")
        buildah("copy", container, source, target)
        buildah(
            "config", "--env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", *settings, container
        )
        buildah("commit", "--rm", container, name)

    _run("debootstrap", "--variant=minbase", "bookworm", folder / "debian")
    from_files("localhost/debian:drill", folder / "debian", "/")
    from_files(PAUSE, Path(shutil.which("catatonit")).resolve(), "/pause", "--entrypoint", '["/pause", "-P"]')
    buildah(
        "build",
        "--isolation=chroot",
        "--pull-never",
        "--target=cpu",
        "--build-arg=CPU_BASE=localhost/debian:drill",
        f"--secret=id=ca,src={ssl.get_default_verify_paths().cafile}",
        f"--tag={IMAGE}",
        ROOT,
    )
    (folder / "ray").write_text(_RAY)
    (folder / "libraries.pth").write_text("/libraries\n")
    container = buildah("from", IMAGE)
    buildah("copy", "--chmod=755", container, folder / "ray", "/opt/venv/bin/")
    buildah("copy", container, folder / "libraries.pth", "/opt/venv/lib/python3.11/site-packages/")
    buildah(
        "copy", container, next(Path("/usr/lib").glob("*/libnuma.so.1")).resolve(), "/usr/lib/libnuma.so.1"
    )  # vLLM's
    buildah("config", "--env=RAY_USAGE_STATS_ENABLED=0", "--env=HF_HUB_DISABLE_TELEMETRY=1", container)
    buildah("commit", "--rm", container, RAY_IMAGE)
    archives = {name: folder / f"{number}.tar" for number, name in enumerate((IMAGE, RAY_IMAGE, PAUSE))}
    for name, archive in archives.items():
        buildah("push", name, f"docker-archive:{archive}:{name}")
    for spent in ("store", "debian"):
        shutil.rmtree(folder / spent)
    return list(archives.values())
