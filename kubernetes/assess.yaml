# `hopperline assess`: stages 01, 02, 03 and 05, the models of eval.models, and runs/$RUN/report.html.
#   envsubst "$ENVSUBST_VARS" < kubernetes/assess.yaml | kubectl apply -f -
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-assess
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: assess}
immutable: true
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${RUN}-assess
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: assess
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 137]}
  template:
    metadata:
      labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: assess}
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
        - name: assess
          image: "${CPU_IMAGE}"  # enough for endpoints. A model in a folder or on the Hub needs IMAGE here
          command: [hopperline, assess]
          args:
            - --recipe=/mnt/recipe/recipe.toml
            - --workdir=/mnt/hopperline/runs/${RUN}
            - --log-file=/mnt/hopperline/runs/${RUN}/logs/assess.log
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
        - {name: recipe, configMap: {name: "${RUN}-assess"}}
