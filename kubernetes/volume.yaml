# Where the stages of every run meet. Skip this file if PVC names a claim that exists.
# It has none of Hopperline's labels, so that deleting by label never deletes the models.
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "${PVC}"
  namespace: "${NAMESPACE}"
spec:
  accessModes: [ReadWriteMany]
  storageClassName: "${STORAGE_CLASS}"
  resources:
    requests: {storage: "${STORAGE_SIZE}"}
