"""A proxy in the pods' environment."""

from types import SimpleNamespace

import pytest

from hopperline.inference.vllm_engine import ServedEngine
from hopperline.inference.vllm_server import ServerSampler


@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
def test_trls_client_goes_straight_to_vllm_and_the_users_exceptions_stay(monkeypatch, tmp_path, variable):
    from requests.utils import get_environ_proxies  # how that client decides

    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "git.example.com" if name == variable else "")
    monkeypatch.setenv("http_proxy", "http://proxy.example.com")
    server = ServerSampler("http://192.0.2.7:8000", 1)
    ServedEngine(server, list, tmp_path, False, model=None, accelerator=SimpleNamespace(is_main_process=True))
    assert get_environ_proxies(server.url) == get_environ_proxies("http://git.example.com") == {}
    assert get_environ_proxies("http://hub.example.com")["http"] == "http://proxy.example.com"
