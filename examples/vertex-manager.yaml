# Counts words under a vertex manager of our own. First build its jar: mvn -f examples/java package
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: vertex-manager
spec:
  sessionRef: {name: analytics}
  prepare:
    - delete: out/vertex-manager
  files: [lib/balancing.jar]
  graph:
    vertices:
      - name: StopWords
        processor: &tokenize {class: com.example.Tokenize}
        manager: &balance
          class: com.example.BalancingManager
          payload: {config: {records-per-task: 10}}
        sources:
          - {name: Input, format: Text, paths: [stop-words]}
      - name: Prose
        processor: *tokenize
        manager: *balance
        sources:
          - {name: Input, format: Text, paths: [input]}
      - name: Animals
        processor: *tokenize
        manager: *balance
        sources:
          - {name: Input, format: Text, paths: [animals]}
      - name: Summation
        processor: {class: com.example.CountShare}
        parallelism: 1               # the manager raises it
        manager: *balance
        sinks:
          - {name: Output, format: Text, path: out/vertex-manager}
    groups:
      - {name: Words, members: [Prose, Animals]}
    edges:
      - &words {from: Words, to: Summation, type: Broadcast,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.NullWritable}
      - {<<: *words, from: StopWords, to: Prose}
