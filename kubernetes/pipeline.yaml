# What `hopperline submit --detach` starts: a small pod that submits the stages in turn. It reads them from the
# ConfigMap ${RUN}-pipeline, which that command makes, so this file is not for applying by hand.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ${RUN}-pipeline
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: pipeline}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ${RUN}-pipeline
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: pipeline}
rules:  # Kubernetes cannot limit `create` or `list` to a name
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, delete]
    resourceNames: ["${RUN}-collect", "${RUN}-data-prep", "${RUN}-benchmarks", "${RUN}-fetch", "${RUN}-rl-prompts"]
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [create]}
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, delete]
    resourceNames: ["${RUN}-cpt", "${RUN}-grpo", "${RUN}-eval"]
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list]}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, delete]
    resourceNames: [
      "${RUN}-collect", "${RUN}-data-prep", "${RUN}-benchmarks", "${RUN}-fetch", "${RUN}-rl-prompts", "${RUN}-eval",
      "${RUN}-cpt", "${RUN}-cpt-fabric", "${RUN}-cpt-cancel", "${RUN}-grpo", "${RUN}-grpo-fabric", "${RUN}-grpo-cancel",
    ]
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}  # to say why a stage waits
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ${RUN}-pipeline
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: pipeline}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "${RUN}-pipeline"}
subjects:
  - {kind: ServiceAccount, name: "${RUN}-pipeline", namespace: "${NAMESPACE}"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${RUN}-pipeline
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: pipeline
spec:
  backoffLimit: 3  # a new pod attaches to the stage that is running
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob  # a stage has failed, and would only fail again
        onExitCodes: {operator: In, values: [1, 2, 3]}
  template:
    metadata:
      labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: pipeline}
    spec:
      restartPolicy: Never
      nodeSelector: ${CPU_NODE_SELECTOR}
      tolerations: ${CPU_TOLERATIONS}
      serviceAccountName: ${RUN}-pipeline
      imagePullSecrets: ${PULL_SECRETS}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: ${USER_ID}
        runAsGroup: ${USER_ID}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pipeline
          image: "${CPU_IMAGE}"
          command: [hopperline, carry-out, /mnt/plan/plan.json]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            limits: {cpu: 250m, memory: 512Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: plan, mountPath: /mnt/plan}
      volumes:
        - {name: plan, configMap: {name: "${RUN}-pipeline"}}
