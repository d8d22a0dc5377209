# The Wordle environment, for the wordle recipes. Every run in the namespace plays on it, and waits until it is healthy.
#   envsubst "$ENVSUBST_VARS" < kubernetes/wordle.yaml | kubectl apply -f -
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hopperline-wordle
  namespace: "${NAMESPACE}"
  labels: &labels {app.kubernetes.io/part-of: hopperline, hopperline/role: environment}
spec:
  replicas: 1  # a game lives in its connection, so more can share the Service
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: ${CPU_NODE_SELECTOR}
      tolerations: ${CPU_TOLERATIONS}
      serviceAccountName: hopperline
      imagePullSecrets: ${PULL_SECRETS}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: ${USER_ID}
        runAsGroup: ${USER_ID}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wordle
          image: "${CPU_IMAGE}"
          command: [hopperline, serve-env, wordle, --host=0.0.0.0, --port=7860]
          ports:
            - {name: http, containerPort: 7860}
          startupProbe:
            httpGet: &health {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe: {httpGet: *health, periodSeconds: 10, timeoutSeconds: 5}
          livenessProbe: {httpGet: *health, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources:
            limits: {cpu: "1", memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata:
  name: hopperline-wordle
  namespace: "${NAMESPACE}"
  labels: &labels {app.kubernetes.io/part-of: hopperline, hopperline/role: environment}
spec:
  selector: *labels
  ports:
    - {name: http, port: 7860, targetPort: http}
