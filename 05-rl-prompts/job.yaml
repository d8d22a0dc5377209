# Stage 05: the training side to tasks for GRPO.
#   envsubst "$ENVSUBST_VARS" < 05-rl-prompts/job.yaml | kubectl apply -f -
# To run it again, use `kubectl replace --force -f -` in place of `kubectl apply -f -`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-rl-prompts
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: rl-prompts}
immutable: true  # so that applying another recipe over a stage that exists is an error, and is not ignored
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${RUN}-rl-prompts
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: rl-prompts
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: Ignore  # an eviction or a lost node is not the stage's fault
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob  # a bad recipe or input, an alarm, or too little memory would only happen again
        onExitCodes: {operator: In, values: [2, 3, 137]}
  template:
    metadata:
      labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: rl-prompts}
    spec:
      restartPolicy: Never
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
        - name: rl-prompts
          image: "${CPU_IMAGE}"
          command: [hopperline, run, rl-prompts]
          args:
            - --recipe=/mnt/recipe/recipe.toml
            - --workdir=/mnt/hopperline/runs/${RUN}
            - --log-file=/mnt/hopperline/runs/${RUN}/logs/rl-prompts.log
          env:
            - {name: HOPPERLINE_RUN_OPTIONS, value: "${RUN_OPTIONS}"}
          envFrom:
            - secretRef: {name: hopperline-env, optional: true}
          resources:
            limits: {cpu: "${JOB_CPUS}", memory: "${JOB_MEMORY}"}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: volume, mountPath: /mnt/hopperline}
            - {name: recipe, mountPath: /mnt/recipe}
      volumes:
        - {name: volume, persistentVolumeClaim: {claimName: "${PVC}"}}
        - {name: recipe, configMap: {name: "${RUN}-rl-prompts"}}
