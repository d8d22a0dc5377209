# Whoever reaches Ray can run code, and whoever reaches the training vLLM can replace its weights.
# These cover every run in the namespace. They take effect only where the network plugin enforces policies.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hopperline-closed
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: hopperline}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hopperline-ray
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
spec:
  podSelector: &ray
    matchLabels: {app.kubernetes.io/part-of: hopperline, hopperline/role: ray}
  policyTypes: [Ingress]
  ingress:
    - from:  # on any port, since Ray, NCCL and vLLM choose theirs
        - podSelector: *ray
    - from:  # the operator asks the dashboard how the job is doing
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "${KUBERAY_NAMESPACE}"}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports: [{port: 8265}]
    - from:
        - namespaceSelector:
            matchLabels: {hopperline/scrapes: "true"}
      ports: [{port: 9464}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hopperline-serve
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: hopperline, hopperline/role: serve}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {hopperline/client: "true"}
        - namespaceSelector:  # vLLM's /metrics is on the same port
            matchLabels: {hopperline/scrapes: "true"}
      ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hopperline-environment
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: hopperline, hopperline/role: environment}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: hopperline, hopperline/role: ray}
