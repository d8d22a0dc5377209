# The stages' pods never call the Kubernetes API, so the account has no role and no token.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hopperline
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
automountServiceAccountToken: false
