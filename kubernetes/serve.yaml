# Serves a finished model with vLLM's OpenAI-compatible API. It does not start without the Secret hopperline-api-key.
#   envsubst "$ENVSUBST_VARS" < kubernetes/serve.yaml | kubectl apply -f -
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${RUN}-serve
  namespace: "${NAMESPACE}"
  labels: &labels {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/role: serve}
spec:
  replicas: 1
  strategy: {type: Recreate}  # a rolling update would wait for a second set of GPUs
  progressDeadlineSeconds: 3600
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: ${GPU_NODE_SELECTOR}
      tolerations: ${GPU_TOLERATIONS}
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
        - name: vllm
          image: "${IMAGE}"
          command: [vllm, serve]
          args:
            - /mnt/hopperline/runs/${RUN}/${SERVE_MODEL}
            - --served-model-name=${RUN}
            - --tensor-parallel-size=${SERVE_TENSOR_PARALLEL}
            - --max-model-len=auto
            - --port=8000
          env:
            - {name: VLLM_API_KEY, valueFrom: {secretKeyRef: {name: hopperline-api-key, key: key}}}
            - {name: HF_HUB_OFFLINE, value: "1"}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:  # half an hour, to read the weights from a network volume
            httpGet: &health {path: /health, port: http}
            periodSeconds: 10
            failureThreshold: 180
          readinessProbe: {httpGet: *health, periodSeconds: 10, timeoutSeconds: 5}
          livenessProbe: {httpGet: *health, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources:
            limits: {nvidia.com/gpu: "${SERVE_GPUS}", cpu: "${SERVE_CPUS}", memory: "${SERVE_MEMORY}"}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: volume, mountPath: /mnt/hopperline, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: volume, persistentVolumeClaim: {claimName: "${PVC}"}}
        - {name: shm, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: ${RUN}-serve
  namespace: "${NAMESPACE}"
  labels: &labels {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/role: serve}
spec:
  selector: *labels
  ports:
    - {name: http, port: 8000, targetPort: http}
