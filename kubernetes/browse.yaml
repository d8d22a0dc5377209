# A shell on the volume, which ends by itself after 12 hours. `hopperline upload` starts a pod like it.
#   envsubst "$ENVSUBST_VARS" < kubernetes/browse.yaml | kubectl apply -f -
---
apiVersion: v1
kind: Pod
metadata:
  name: ${RUN}-browse
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}"}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  nodeSelector: ${CPU_NODE_SELECTOR}
  tolerations: ${CPU_TOLERATIONS}
  serviceAccountName: hopperline
  imagePullSecrets: ${PULL_SECRETS}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: ${USER_ID}
    runAsGroup: ${USER_ID}
    fsGroup: ${USER_ID}
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: browse
      image: "${CPU_IMAGE}"
      command: [sleep, 12h]
      workingDir: /mnt/hopperline
      resources:
        requests: {cpu: 100m}
        limits: {cpu: "1", memory: 1Gi}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: volume, mountPath: /mnt/hopperline}
  volumes:
    - {name: volume, persistentVolumeClaim: {claimName: "${PVC}"}}
