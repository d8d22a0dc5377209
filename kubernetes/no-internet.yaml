# Optional. Hopperline's pods can then reach each other and the cluster's DNS, and nothing else.
# Run from a bundle: see docs/offline.md.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hopperline-no-internet
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
spec:
  podSelector: &ours
    matchLabels: {app.kubernetes.io/part-of: hopperline}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: *ours
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: openshift-dns}
      ports: [{port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
