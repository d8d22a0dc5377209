"""One namespace of the API server, in plain dictionaries, with the client's failures turned into messages."""

import io
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, cast

import urllib3
import websocket
import yaml
from kubernetes import client, config
from kubernetes.stream import stream, ws_client

from hopperline.console import log
from hopperline.errors import HopperlineError, InputError
from hopperline.kubernetes.manifests import Object
from hopperline.kubernetes.volume import GRACE_SECONDS

POLL_SECONDS = 2
_REQUEST_SECONDS = 60
_FRAME_BYTES = 2**20
_PATHS = {
    "ConfigMap": "/api/v1/namespaces/{}/configmaps",
    "Event": "/api/v1/namespaces/{}/events",
    "Job": "/apis/batch/v1/namespaces/{}/jobs",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies",
    "PersistentVolumeClaim": "/api/v1/namespaces/{}/persistentvolumeclaims",
    "Pod": "/api/v1/namespaces/{}/pods",
    "RayJob": "/apis/ray.io/v1/namespaces/{}/rayjobs",
    "Role": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings",
    "Service": "/api/v1/namespaces/{}/services",
    "ServiceAccount": "/api/v1/namespaces/{}/serviceaccounts",
    "Workload": "/apis/kueue.x-k8s.io/v1beta2/namespaces/{}/workloads",
}


class Unreachable(HopperlineError):
    """The API server did not answer, or failed. It may yet."""


class Refused(InputError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, namespace: str) -> None:
        """Finds the cluster as kubectl does: KUBECONFIG's current context, or else the pod's own account."""
        self.namespace = namespace
        self._settings = client.Configuration()
        try:
            config.load_kube_config(client_configuration=self._settings, persist_config=False)
        except (config.ConfigException, yaml.YAMLError) as error:
            try:
                config.load_incluster_config(client_configuration=self._settings)
            except config.ConfigException as in_pod:
                if "KUBERNETES_SERVICE_HOST" in os.environ:
                    raise InputError(f"This pod cannot use its service account: {in_pod}") from None
                raise InputError(
                    f"No cluster is configured: {error} Check KUBECONFIG, and try `kubectl get pods`."
                ) from None
        self._settings.retries = 0
        self._client = client.ApiClient(self._settings)

    def _request(self, method: str, kind: str, name: str = "", body: Object | None = None, **query: str) -> bytes:
        request = self._client.param_serialize(
            method,
            f"{_PATHS[kind].format(self.namespace)}/{name}".rstrip("/"),
            query_params=list(query.items()),
            header_params={"Accept": "application/json, */*", "Content-Type": "application/json"},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=_REQUEST_SECONDS)
            data: bytes = response.read()
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            cause = getattr(error, "reason", error)
            raise Unreachable(f"Cannot reach the API server at {self._settings.host}: {cause}") from None
        if response.status < 300:
            return data
        try:
            message = json.loads(data)["message"]
        except (ValueError, KeyError):
            message = data.decode(errors="replace").strip()
        if response.status == 404 and kind == "RayJob" and message == "404 page not found":
            message = "it knows no RayJob. Install the KubeRay operator"
        if response.status >= 500 or response.status == 429:
            raise Unreachable(f"The API server failed: {message}")
        raise Refused(response.status, f"The API server refused: {message}")

    def get(self, kind: str, name: str) -> Object | None:
        with _unless_absent():
            return json.loads(self._request("GET", kind, name))
        return None

    def find(self, kind: str, **selectors: str) -> list[Object]:
        """Oldest first."""
        items = json.loads(self._request("GET", kind, "", None, **selectors))["items"]
        return sorted(items, key=lambda item: item["metadata"]["creationTimestamp"])

    def create(self, body: Object, *, dry_run: bool = False) -> Object:
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        return json.loads(self._request("POST", body["kind"], "", body, **query))

    def delete(self, kind: str, name: str, *, wait: bool = True) -> None:
        """Waits for what the object owns too, so that no pod of it still holds a GPU or a lock."""
        with _unless_absent():
            self._request("DELETE", kind, name, propagationPolicy="Foreground" if wait else "Background")
        patience = time.monotonic() + _REQUEST_SECONDS
        deadline = patience + GRACE_SECONDS
        while wait and (left := self.get(kind, name)):
            if time.monotonic() > deadline:
                held_by = ", ".join(left["metadata"].get("finalizers", ["its node"]))
                raise HopperlineError(
                    f"The {kind} {name} is still not deleted, and waits for {held_by}. Check that the KubeRay operator "
                    "runs, and look for a lost node with `kubectl get pods -o wide`."
                )
            if time.monotonic() > patience:
                log.info("The %s %s is still being deleted. `kubectl get pods` shows what is left.", kind, name)
                patience += 5 * _REQUEST_SECONDS
            time.sleep(POLL_SECONDS / 4)

    def log(self, pod: str, since: str | None = None, last: int = 0) -> bytes:
        """Each line starts with its time. `last` limits their number."""
        with _unless_absent(also=400):  # a container that never started
            query = {"timestamps": "true"} | ({"sinceTime": since} if since else {})
            query |= {"tailLines": str(last)} if last else {}
            return self._request("GET", "Pod", f"{pod}/log", None, **query)
        return b""

    def shell(
        self, pod: Object, script: str, arguments: Sequence[object], feed: Callable[[IO[bytes]], object] | None = None
    ) -> bytes:
        """Runs a script in the pod's first container, and returns its output. `feed` writes its input.

        The arguments arrive as $1, $2 and so on, and are never read as shell.
        """
        name = pod["metadata"]["name"]
        try:
            session = stream(
                client.CoreV1Api(client.ApiClient(self._settings)).connect_get_namespaced_pod_exec,
                name,
                self.namespace,
                container=pod["spec"]["containers"][0]["name"],
                command=["sh", "-ec", script, "sh", *map(str, arguments)],
                stdin=feed is not None,
                stdout=True,
                stderr=True,
                binary=True,
                _preload_content=False,
            )
        except client.ApiException as error:
            raise HopperlineError(f"Cannot run a command in the pod {name}: {error.reason}") from None
        try:
            if feed:
                _feed(session, feed)
            session.run_forever()
        except (websocket.WebSocketException, ConnectionError) as error:
            raise Unreachable(f"The connection to the pod {name} broke: {error}. Run the same command again.") from None
        finally:
            session.close()
        status = json.loads(session.read_channel(ws_client.ERROR_CHANNEL) or "{}")
        if status.get("status") != "Success":
            said = session.read_stderr(0).decode(errors="replace").strip()[-500:]
            raise HopperlineError(f"In the pod {name}: {said or status.get('message', 'the connection ended early')}")
        return session.read_stdout(0)


class _Input(io.RawIOBase):
    def __init__(self, session: Any) -> None:
        self._session = session

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._session.update(0)  # a command that fails must be able to say so
        if not self._session.is_open():
            raise BrokenPipeError
        self._session.write_stdin(bytes(data))
        return len(data)


def _feed(session: Any, feed: Callable[[IO[bytes]], object]) -> None:
    if session.subprotocol != ws_client.V5_CHANNEL_PROTOCOL:
        raise HopperlineError("Sending files to a pod needs Kubernetes 1.30 or later. Use `kubectl cp`.")
    try:
        with io.BufferedWriter(_Input(session), _FRAME_BYTES) as pipe:
            feed(cast(IO[bytes], pipe))
        session.close_channel(ws_client.STDIN_CHANNEL)
    except BrokenPipeError:
        pass  # the command's own status says why


@contextmanager
def _unless_absent(also: int | None = None) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.status not in (404, also):
            raise
