# Finds the animals that are pets. Every task gets all of the small side.
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: hash-join
spec:
  sessionRef: {name: analytics}
  prepare:
    - delete: out/hash-join
  graph:
    vertices:
      - name: streamingSide
        processor: &forward {class: org.apache.tez.examples.HashJoinExample$ForwardingProcessor}
        sources:
          - {name: inputFile, format: Text, paths: [animals]}
      - name: hashSide
        processor: *forward
        sources:
          - {name: inputFile, format: Text, paths: [pets]}
      - name: joiner
        processor: {class: org.apache.tez.examples.HashJoinExample$HashJoinProcessor}
        parallelism: 2
        sinks:
          - {name: joinOutput, format: Text, path: out/hash-join}
    edges:
      - {from: streamingSide, to: joiner, type: UnorderedPartitioned,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.NullWritable}
      - {from: hashSide, to: joiner, type: Broadcast,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.NullWritable}
