# Runs a copy of pipeline.yaml every night. First:
#   kubectl create configmap nightly --from-file=examples/pipeline.yaml
# Give each step a ttlAfterFinished, or the copies stay.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The run's id is the Job's name, so a second pod follows the same run and starts no other.
      backoffLimit: 2
      # An evicted pod leaves the run going, and does not count against that limit.
      podFailurePolicy:
        rules:
          - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: nightly
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: run
              image: tez-operator:0.2.0
              command: [kubectl-tez, run, --run-id, $(JOB), /pipeline/pipeline.yaml]
              env:
                - name: JOB
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: pipeline, mountPath: /pipeline}
          volumes:
            - {name: pipeline, configMap: {name: nightly}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nightly
rules:
  - {apiGroups: [tez-operator.io], resources: [tezdags], verbs: [list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightly}
subjects:
  - {kind: ServiceAccount, name: nightly}
