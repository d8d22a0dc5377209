# The facts of your cluster. Copy this file to env_vars, edit it, and run `source env_vars` in bash or zsh.
# A value in braces or brackets is JSON, on one line. docs/kubernetes.md is the manual.
unset ENVSUBST_VARS  # the last line sets it again, so that no manifest renders unless all is well
# The next two lines catch CRLF. The second ends in a comment so that it can still be read then.
line_end=unix
[ "$line_end" = unix ] || { echo "error: env_vars has Windows line endings. Save it with LF." >&2; return 2; } #

# The run. Its name goes on every object and on its work folder, so runs of different names can go on at once.
export RUN=cobol
RECIPE=cobol-32b  # a shipped recipe, or your own file

# The images that docs/image.md builds. CPU_IMAGE can be the same as IMAGE.
export IMAGE=registry.example.com/hopperline:0.1.0
export CPU_IMAGE=registry.example.com/hopperline:0.1.0-cpu
export PULL_SECRETS='[]'  # such as '[{"name": "registry"}]'

export NAMESPACE=hopperline
export KUBERAY_NAMESPACE=kuberay  # where the operator runs: the network policy lets it in
export POD_SECURITY=restricted
export USER_ID=10001  # the pods' user and group, which must be able to write on the volume

# The volume must be ReadWriteMany, with file locks that hold across nodes. `hopperline plan` gives the size.
export PVC=hopperline
export STORAGE_CLASS=shared-files
export STORAGE_SIZE=4Ti

# Each GPU pod.
export WORKER_CPUS=32
export WORKER_MEMORY=768Gi
export GPU_NODE_SELECTOR='{}'  # such as '{"nvidia.com/gpu.product": "NVIDIA-H200"}'
export GPU_TOLERATIONS='[{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]'

# Each CPU stage, and each Ray head.
export JOB_CPUS=4
export JOB_MEMORY=16Gi
export CPU_NODE_SELECTOR='{}'
export CPU_TOLERATIONS='[]'

export JOB_LABELS='{}'  # for a Kueue queue: '{"kueue.x-k8s.io/queue-name": "research"}'

export RUN_OPTIONS=''  # added to each stage's command, such as '--force' or '--resume-from 150'
export PREFLIGHT_OPTIONS=''  # '--train' also trains a few steps, and projects the hours
export SERVE_MODEL=06-grpo/model  # what kubernetes/serve.yaml serves, from the work folder

# The network between GPU nodes: azure, aws, hyperpod, gke or none. A recipe of one node takes none.
FABRIC=azure

# NCCL_NET names the transport, so that NCCL fails where it would quietly have fallen back to TCP.
export FABRIC_RESOURCES='{}' FABRIC_ANNOTATIONS='{}' FABRIC_NODE_SELECTOR='{}' FABRIC_VOLUME='{"emptyDir": {}}'
export FABRIC_ENV=''
case "$FABRIC" in
  azure)  # InfiniBand. With the shared device plugin, ask for '{"rdma/shared_ib": 1}'
    FABRIC_RESOURCES='{"rdma/ib": 8}'
    FABRIC_ENV='{"NCCL_NET": "IB", "NCCL_IB_PCI_RELAXED_ORDERING": "1", "NCCL_SOCKET_IFNAME": "eth0"}'
    ;;
  aws | hyperpod)  # EFA, in an image built with EFA_INSTALLER. On g5, leave out FI_EFA_USE_DEVICE_RDMA
    FABRIC_RESOURCES='{"vpc.amazonaws.com/efa": 32}'  # all that the instance type has
    FABRIC_ENV='{"NCCL_NET": "Libfabric", "FI_PROVIDER": "efa", "FI_EFA_USE_DEVICE_RDMA": "1", "FI_EFA_FORK_SAFE": "1"}'
    if [ "$FABRIC" = hyperpod ]; then
      FABRIC_NODE_SELECTOR='{"sagemaker.amazonaws.com/node-health-status": "Schedulable"}'
      FABRIC_ANNOTATIONS='{"sagemaker.amazonaws.com/enable-job-auto-resume": "true", '
      FABRIC_ANNOTATIONS+='"sagemaker.amazonaws.com/job-max-retry-count": "3"}'
    fi
    ;;
  gke)  # RoCE on A3 Ultra. The gIB plugin is mounted from the node, which only the privileged level admits
    POD_SECURITY=privileged
    FABRIC_VOLUME='{"hostPath": {"path": "/home/kubernetes/bin/gib"}}'
    FABRIC_ENV='{"NCCL_NET": "gIB", "NCCL_CROSS_NIC": "0", "NCCL_NET_GDR_LEVEL": "PIX", '
    FABRIC_ENV+='"NCCL_IB_TC": "52", "NCCL_IB_FIFO_TC": "84", '
    FABRIC_ENV+='"LD_LIBRARY_PATH": "/usr/local/gib/lib64:/usr/local/nvidia/lib64:/usr/local/cuda/lib64"}'
    FABRIC_ANNOTATIONS='{"networking.gke.io/default-interface": "eth0", "networking.gke.io/interfaces": "['
    FABRIC_ANNOTATIONS+='{\"interfaceName\": \"eth0\", \"network\": \"default\"}'
    for nic in 0 1 2 3 4 5 6 7; do
      FABRIC_ANNOTATIONS+=', {\"interfaceName\": \"eth'$((nic + 2))'\", \"network\": \"rdma-'$nic'\"}'
    done
    FABRIC_ANNOTATIONS+=']"}'
    ;;
  none)
    FABRIC_ENV='{"NCCL_NET": "Socket"}'
    ;;
  *)
    echo "error: FABRIC is '$FABRIC'. Set it to azure, aws, hyperpod, gke or none." >&2
    ;;
esac

# Checks the values above, and adds the recipe, the job's shape and ENVSUBST_VARS. It takes --set and --source too.
recipe_exports=$(PATH="$PATH:$PWD/.venv/bin" hopperline env --check --recipe "$RECIPE") && eval "$recipe_exports"
