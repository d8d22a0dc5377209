"""Runs stages on Kubernetes, from the manifests that users also apply by hand. Only `api` imports the client."""
