# Before stage 04: downloads the models and IMAGE, and tokenises the corpus, so that no GPU waits for any of it.
#   envsubst "$ENVSUBST_VARS" < kubernetes/fetch.yaml | kubectl apply -f -
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-fetch
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: fetch}
immutable: true
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${RUN}-fetch
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: fetch
spec:
  backoffLimit: 2  # a download goes on from where it stopped
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 137]}
  template:
    metadata:
      labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: fetch}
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
        - name: fetch
          image: "${IMAGE}"  # Ray's heads run it, and the scheduler prefers a node that has a pod's image
          command: [hopperline, fetch]
          args:
            - --recipe=/mnt/recipe/recipe.toml
            - --workdir=/mnt/hopperline/runs/${RUN}
            - --log-file=/mnt/hopperline/runs/${RUN}/logs/fetch.log
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
            - {name: HF_HOME, value: /mnt/hopperline/cache/huggingface}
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
        - {name: recipe, configMap: {name: "${RUN}-fetch"}}
