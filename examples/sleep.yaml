# A DAG with a session of its own, which ends with it. It needs no storage.
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: sleep
spec:
  session: {}
  deadline: 2m
  retries: 0
  cancel: false
  revision: 1
  graph:
    vertices:
      - name: Sleep
        parallelism: 1
        processor:
          class: org.apache.tez.runtime.library.processor.SleepProcessor
          payload: {text: "1000"}
