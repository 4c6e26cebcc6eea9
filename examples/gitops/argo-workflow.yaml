# A step that creates a TezDag and waits for it. Its service account must be able to create and get tezdags.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: etl-
spec:
  entrypoint: sleep
  templates:
    - name: sleep
      resource:
        action: create
        # Deleting the workflow then stops the DAG.
        setOwnerReference: true
        successCondition: status.phase in (Succeeded, Skipped)
        failureCondition: status.phase in (Failed, Killed)
        manifest: |
          apiVersion: tez-operator.io/v1alpha1
          kind: TezDag
          metadata:
            generateName: sleep-
          spec:
            sessionRef: {name: analytics}
            graph:
              vertices:
                - name: Sleep
                  parallelism: 1
                  processor: {class: org.apache.tez.runtime.library.processor.SleepProcessor, payload: {text: "1000"}}
