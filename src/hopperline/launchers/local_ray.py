"""A private Ray on this machine, which contacts nothing beyond loopback. Start Ray in no other way."""

import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hopperline.data.parallel import cores, set_environment

RENDEZVOUS = "HOPPERLINE_RENDEZVOUS"
"""The variable that names a folder in which this machine's workers can find each other."""
_OBJECT_STORE_BYTES = 256 * 2**20  # models and data travel through the work folder
_LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: one node, on 127.0.0.1
    "RAY_worker_niceness": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # one for the process, since Ray remembers the first that it reads
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


@dataclass(frozen=True)
class LocalRay:
    address: str
    dashboard_url: str
    environment: dict[str, str]
    """What another process needs to be this Ray's client."""


def _user_files() -> dict[str, str]:
    """Keeps caches and logins where they are, while HOME is elsewhere."""
    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    places = {"XDG_CACHE_HOME": cache, "HF_HOME": f"{cache}/huggingface", "NETRC": str(Path.home() / ".netrc")}
    places["PYTHONUSERBASE"] = str(Path.home() / ".local")
    return {name: os.environ.get(name, place) for name, place in places.items()}


@contextmanager
def local_ray(gpus: int | None = None) -> Iterator[LocalRay]:
    """This process is connected to it. `gpus` is the number to declare, in place of those that Ray finds."""
    # In /tmp, because the path of a socket can be only about 100 characters long.
    with tempfile.TemporaryDirectory(prefix="hl-", dir="/tmp", ignore_cleanup_errors=True) as home:
        # Ray asks the cloud's metadata address who its host is, even with usage statistics off, unless it finds this.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = {**_user_files(), **_LOOPBACK_ONLY, "HOME": home, RENDEZVOUS: home}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # Or Ray Train looks through the machine's processes for its Ray, and may find someone else's.
        variables["RAY_API_SERVER_ADDRESS"] = f"http://127.0.0.1:{port}"
        with set_environment(variables):
            import ray
            from ray._private import ray_constants

            ray_constants.ENABLE_RAY_CLUSTER = False  # read from the environment on import, which vLLM may have done
            try:
                context = ray.init(
                    address="local",
                    num_cpus=cores(),
                    num_gpus=gpus,
                    include_dashboard=True,  # Ray Train asks it whether its controller is alive
                    dashboard_host="127.0.0.1",
                    dashboard_port=port,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    logging_level="WARNING",
                    _temp_dir=f"{home}/ray",
                )
                address = context.address_info["gcs_address"]
                yield LocalRay(address, f"http://{context.dashboard_url}", variables)
            finally:
                ray.shutdown()
