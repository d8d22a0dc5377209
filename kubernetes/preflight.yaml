# Before a long run: checks the GPUs, the volume, the model, scoring and the fabric, on the recipe's nodes.
#   envsubst "$ENVSUBST_VARS" < kubernetes/preflight.yaml | kubectl apply -f -
# To run it again, use `kubectl replace --force -f -` in place of `kubectl apply -f -`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-preflight
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: preflight}
immutable: true  # so that applying another recipe over a stage that exists is an error, and is not ignored
data:
  recipe.toml: ${RECIPE_TOML}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${RUN}-preflight-fabric
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/part-of: hopperline, hopperline/run: "${RUN}", hopperline/stage: preflight}
immutable: true
data: ${FABRIC_ENV}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ${RUN}-preflight
  namespace: "${NAMESPACE}"
  labels:
    <<: ${JOB_LABELS}
    app.kubernetes.io/part-of: hopperline
    hopperline/run: "${RUN}"
    hopperline/stage: preflight
  annotations: ${FABRIC_ANNOTATIONS}
spec:
  entrypoint: >-
    hopperline preflight --recipe /mnt/recipe/recipe.toml --workdir /mnt/hopperline/runs/${RUN}
    --log-file /mnt/hopperline/runs/${RUN}/logs/preflight.log ${PREFLIGHT_OPTIONS}
  backoffLimit: 0  # KubeRay cannot tell a bad recipe from a lost node
  preRunningDeadlineSeconds: ${START_SECONDS}  # so that a job with only some of its pods gives their GPUs back
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 30

  # Submits the entrypoint, and prints the driver's output: kubectl logs -f job/${RUN}-preflight
  submitterConfig: {backoffLimit: 10}  # a new one only reattaches, and once none is left the job is ended
  submitterPodTemplate:
    metadata:
      labels: &labels
        app.kubernetes.io/part-of: hopperline
        hopperline/run: "${RUN}"
        hopperline/stage: preflight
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
                - &node {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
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
            - {name: recipe, configMap: {name: "${RUN}-preflight"}}

    workerGroupSpecs:
      # One pod a node, and one GPU for each process that the recipe starts.
      - groupName: workers
        replicas: ${PREFLIGHT_PODS}
        minReplicas: ${PREFLIGHT_PODS}
        maxReplicas: ${PREFLIGHT_PODS}
        rayStartParams: {}
        template:
          metadata:
            labels: *labels
            annotations:
              <<:
                - *stay
                - ${FABRIC_ANNOTATIONS}
          spec:
            <<: *pod
            nodeSelector:
              <<:
                - ${GPU_NODE_SELECTOR}
                - ${FABRIC_NODE_SELECTOR}
            tolerations: ${GPU_TOLERATIONS}
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: {hopperline/run: "${RUN}", hopperline/stage: preflight, ray.io/node-type: worker}
            containers:
              - name: worker
                image: "${IMAGE}"
                env:
                  - *cache
                  - *token
                  - {name: RAY_memory_monitor_refresh_ms, value: "0"}  # it kills workers that offload to host memory
                  - {name: BASH_ENV, value: /usr/local/gib/scripts/set_nccl_env.sh}  # gIB's settings, where it is mounted
                  - *node
                  - {name: NCCL_DEBUG, value: INFO}  # NCCL's log is the only place that names its transport
                  - {name: NCCL_DEBUG_FILE, value: /tmp/nccl-%p.log}
                envFrom:
                  - configMapRef: {name: "${RUN}-preflight-fabric"}
                  - *secrets
                resources:
                  limits:
                    <<: ${FABRIC_RESOURCES}
                    nvidia.com/gpu: "${PREFLIGHT_GPUS}"
                    cpu: "${WORKER_CPUS}"
                    memory: "${WORKER_MEMORY}"
                securityContext: *unprivileged
                volumeMounts:
                  - *mount-volume
                  - *mount-shm
                  - {name: nccl-plugin, mountPath: /usr/local/gib, readOnly: true}
            volumes:
              - *volume
              - *shm
              - name: nccl-plugin
                <<: ${FABRIC_VOLUME}
