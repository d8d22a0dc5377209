# Only for a volume whose root belongs to root, on storage that ignores fsGroup. Once, it lets USER_ID's group write
# there. It runs as root, with no capability, so the namespace must be at the baseline level while it does.
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hopperline-share-volume
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app.kubernetes.io/part-of: hopperline}
    spec:
      restartPolicy: Never
      nodeSelector: ${CPU_NODE_SELECTOR}
      tolerations: ${CPU_TOLERATIONS}
      serviceAccountName: hopperline
      imagePullSecrets: ${PULL_SECRETS}
      enableServiceLinks: false
      securityContext:
        runAsUser: 0
        runAsGroup: ${USER_ID}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: share-volume
          image: "${CPU_IMAGE}"
          command: [install, --directory, "--group=${USER_ID}", --mode=2775, /mnt/hopperline]
          resources:
            limits: {cpu: 100m, memory: 64Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: volume, mountPath: /mnt/hopperline}
      volumes:
        - {name: volume, persistentVolumeClaim: {claimName: "${PVC}"}}
