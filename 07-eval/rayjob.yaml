# Stage 07: every model on every suite. For cobol-32b, vLLM in one pod of 8 GPUs.
#   envsubst "$ENVSUBST_VARS" < 07-eval/rayjob.yaml | kubectl apply -f -
# To run it again, use `kubectl replace --force -f -` in place of `kubectl apply -f -`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-eval
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: eval}
immutable: true  # so that applying another recipe over a stage that exists is an error, and is not ignored
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ${RUN}-eval
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: eval
spec:
  entrypoint: >-
    hopperline run eval --recipe /mnt/recipe/recipe.toml --workdir /mnt/hopperline/runs/${RUN}
    --log-file /mnt/hopperline/runs/${RUN}/logs/eval.log ${RUN_OPTIONS}
  backoffLimit: 0  # KubeRay cannot tell a bad recipe from a lost node
  preRunningDeadlineSeconds: ${START_SECONDS}  # so that a job with only some of its pods gives their GPUs back
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 30

  # Submits the entrypoint, and prints the driver's output: kubectl logs -f job/${RUN}-eval
  submitterConfig: {backoffLimit: 10}  # a new one only reattaches, and once none is left the job is ended
  submitterPodTemplate:
    metadata:
      labels: &labels
        app.kubernetes.io/part-of: hopperline
        hopperline/run: "${RUN}"
        hopperline/stage: eval
        hopperline/role: ray
    spec:
      <<: &pod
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
      restartPolicy: Never
      nodeSelector: ${CPU_NODE_SELECTOR}
      tolerations: ${CPU_TOLERATIONS}
      containers:
        - name: submitter
          image: "${IMAGE}"
          env:
            - &no-gpu {name: NVIDIA_VISIBLE_DEVICES, value: void}  # the CUDA base image asks for all of a node's
          resources:
            limits: {cpu: 500m, memory: 1Gi}
          securityContext: &unprivileged {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}

  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}

    # Runs the driver, and nothing else.
    headGroupSpec:
      rayStartParams: {num-cpus: "0", num-gpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: *labels
          annotations: &stay  # an autoscaler would otherwise evict it to empty the node
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          <<: *pod
          nodeSelector: ${CPU_NODE_SELECTOR}
          tolerations: ${CPU_TOLERATIONS}
          containers:
            - name: head
              image: "${IMAGE}"
              env:
                - *no-gpu
                - &cache {name: HF_HOME, value: /mnt/hopperline/cache/huggingface}
                - &token {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hf-token, key: token, optional: true}}}
              envFrom:
                - &secrets {secretRef: {name: hopperline-env, optional: true}}
              resources:
                limits: {cpu: "${JOB_CPUS}", memory: "${JOB_MEMORY}"}
              securityContext: *unprivileged
              volumeMounts:
                - &mount-volume {name: volume, mountPath: /mnt/hopperline}
                - &mount-shm {name: shm, mountPath: /dev/shm}
                - {name: recipe, mountPath: /mnt/recipe}
          volumes:
            - &volume {name: volume, persistentVolumeClaim: {claimName: "${PVC}"}}
            - &shm {name: shm, emptyDir: {medium: Memory}}
            - {name: recipe, configMap: {name: "${RUN}-eval"}}

    workerGroupSpecs:
      # One pod, since tensor parallelism stays within a node. So it needs no RDMA.
      - groupName: workers
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          metadata:
            labels: *labels
            annotations: *stay
          spec:
            <<: *pod
            nodeSelector:
              <<:
                - ${GPU_NODE_SELECTOR}
                - ${FABRIC_NODE_SELECTOR}
            tolerations: ${GPU_TOLERATIONS}
            containers:
              - name: worker
                image: "${IMAGE}"
                env:
                  - *cache
                  - *token
                  - {name: RAY_memory_monitor_refresh_ms, value: "0"}  # it kills workers that offload to host memory
                envFrom:
                  - *secrets
                resources:
                  limits:
                    nvidia.com/gpu: "${EVAL_GPUS}"
                    cpu: "${WORKER_CPUS}"
                    memory: "${WORKER_MEMORY}"
                securityContext: *unprivileged
                volumeMounts:
                  - *mount-volume
                  - *mount-shm
            volumes:
              - *volume
              - *shm
