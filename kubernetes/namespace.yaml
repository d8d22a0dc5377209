# Skip this file if you were given a namespace.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "${NAMESPACE}"
  labels:
    pod-security.kubernetes.io/enforce: "${POD_SECURITY}"
