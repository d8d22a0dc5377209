# Stage 01: sources to raw files, each with its origin and licence.
#   envsubst "$ENVSUBST_VARS" < 01-collect/job.yaml | kubectl apply -f -
# To run it again, use `kubectl replace --force -f -` in place of `kubectl apply -f -`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-collect
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: collect}
immutable: true  # so that applying another recipe over a stage that exists is an error, and is not ignored
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${RUN}-collect
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: collect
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
      labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: collect}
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
        - name: collect
          image: "${CPU_IMAGE}"
          command: [hopperline, run, collect]
          args:
            - --recipe=/mnt/recipe/recipe.toml
            - --workdir=/mnt/hopperline/runs/${RUN}
            - --log-file=/mnt/hopperline/runs/${RUN}/logs/collect.log
          env:
            - {name: HOPPERLINE_RUN_OPTIONS, value: "${RUN_OPTIONS}"}
            # For a gated data set.
            - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hf-token, key: token, optional: true}}}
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
        - {name: recipe, configMap: {name: "${RUN}-collect"}}
