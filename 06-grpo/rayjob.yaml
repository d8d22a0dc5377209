# Stage 06: GRPO. For cobol-32b, two pods of 8 GPUs: vLLM takes one, and the 8 trainers take the other.
#   envsubst "$ENVSUBST_VARS" < 06-grpo/rayjob.yaml | kubectl apply -f -
# To run it again, use `kubectl replace --force -f -` in place of `kubectl apply -f -`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-grpo
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: grpo}
immutable: true  # so that applying another recipe over a stage that exists is an error, and is not ignored
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-grpo-fabric
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: grpo}
immutable: true
data: ${FABRIC_ENV}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ${RUN}-grpo
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: grpo
  annotations: ${FABRIC_ANNOTATIONS}
spec:
  entrypoint: >-
    hopperline run grpo --recipe /mnt/recipe/recipe.toml --workdir /mnt/hopperline/runs/${RUN}
    --log-file /mnt/hopperline/runs/${RUN}/logs/grpo.log ${RUN_OPTIONS}
  backoffLimit: 0  # KubeRay cannot tell a bad recipe from a lost node, so the driver restarts lost workers itself
  preRunningDeadlineSeconds: ${START_SECONDS}  # so that a job with only some of its pods gives their GPUs back
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 30

  # Submits the entrypoint, and prints the driver's output: kubectl logs -f job/${RUN}-grpo
  submitterConfig: {backoffLimit: 10}  # a new one only reattaches, and once none is left the job is ended
  submitterPodTemplate:
    metadata:
      labels: &labels
        app.kubernetes.io/part-of: hopperline
        hopperline/run: "${RUN}"
        hopperline/stage: grpo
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
          terminationGracePeriodSeconds: 900  # to write a checkpoint
          containers:
            - name: head
              image: "${IMAGE}"
              env:
                - *no-gpu
                - &cache {name: HF_HOME, value: /mnt/hopperline/cache/huggingface}
                - &token {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hf-token, key: token, optional: true}}}
                - {name: RAY_JOB_STOP_WAIT_TIME_S, value: "900"}  # Ray would kill a stopped driver after 3 s
              envFrom:
                - &secrets {secretRef: {name: hopperline-env, optional: true}}
              resources:
                limits: {cpu: "${JOB_CPUS}", memory: "${JOB_MEMORY}"}
              securityContext: *unprivileged
              lifecycle:
                preStop:  # if the driver holds its lock, ask it for a checkpoint, and wait until it lets go
                  exec:
                    command:
                      - sh
                      - -c
                      - flock -sn "$0" true || { touch "$1"; flock -s "$0" true; }
                      - /mnt/hopperline/runs/${RUN}/.locks/06-grpo
                      - /mnt/hopperline/runs/${RUN}/06-grpo/.stop
              volumeMounts:
                - &mount-volume {name: volume, mountPath: /mnt/hopperline}
                - &mount-shm {name: shm, mountPath: /dev/shm}
                - {name: recipe, mountPath: /mnt/recipe}
          volumes:
            - &volume {name: volume, persistentVolumeClaim: {claimName: "${PVC}"}}
            - &shm {name: shm, emptyDir: {medium: Memory}}
            - {name: recipe, configMap: {name: "${RUN}-grpo"}}

    workerGroupSpecs:
      # One pod a node, and one GPU for each process that the recipe starts.
      - groupName: workers
        replicas: ${GRPO_PODS}
        minReplicas: ${GRPO_PODS}
        maxReplicas: ${GRPO_PODS}
        rayStartParams: {}
        template:
          metadata: &worker-metadata
            labels: *labels
            annotations:
              <<:
                - *stay
                - ${FABRIC_ANNOTATIONS}
          spec: &worker
            <<: *pod
            nodeSelector:
              <<:
                - ${GPU_NODE_SELECTOR}
                - ${FABRIC_NODE_SELECTOR}
            tolerations: ${GPU_TOLERATIONS}
            terminationGracePeriodSeconds: 900  # to write a checkpoint
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: {hopperline/run: "${RUN}", hopperline/stage: grpo, ray.io/node-type: worker}
            containers:
              - &container
                name: worker
                image: "${IMAGE}"
                env:
                  - *cache
                  - *token
                  - {name: RAY_memory_monitor_refresh_ms, value: "0"}  # it kills workers that offload to host memory
                  - {name: BASH_ENV, value: /usr/local/gib/scripts/set_nccl_env.sh}  # gIB's settings, where it is mounted
                  - {name: HOPPERLINE_METRICS_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                  - {name: HOPPERLINE_METRICS_PORT, value: "9464"}
                ports:
                  - {name: training, containerPort: 9464}  # for Prometheus. Only the pod of the first rank answers
                envFrom:
                  - configMapRef: {name: "${RUN}-grpo-fabric"}
                  - *secrets
                resources:
                  limits: &limits
                    <<: ${FABRIC_RESOURCES}
                    nvidia.com/gpu: "${GRPO_GPUS}"
                    cpu: "${WORKER_CPUS}"
                    memory: "${WORKER_MEMORY}"
                securityContext: *unprivileged
                lifecycle:
                  preStop:  # if the head has asked for a checkpoint, stay to write it. A worker lost alone is replaced
                    exec:
                      command:
                        - sh
                        - -c
                        # It lists the folder, since NFS remembers for up to a minute that a file was not there.
                        - for _ in 1 2 3 4 5; do sleep 2; ls -a "$1" | grep -qxF .stop && exec flock -s "$0" true; done; true
                        - /mnt/hopperline/runs/${RUN}/.locks/06-grpo
                        - /mnt/hopperline/runs/${RUN}/06-grpo
                volumeMounts:
                  - *mount-volume
                  - *mount-shm
                  - {name: nccl-plugin, mountPath: /usr/local/gib, readOnly: true}
            volumes:
              - *volume
              - *shm
              - name: nccl-plugin
                <<: ${FABRIC_VOLUME}

      # The same pod with fewer GPUs, for processes that do not fill a node. Most recipes have none.
      ${GRPO_REMAINDER_GROUP}
