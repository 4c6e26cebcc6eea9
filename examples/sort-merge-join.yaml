# Finds the animals that are pets. Both sides are partitioned and sorted.
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: sort-merge-join
spec:
  sessionRef: {name: analytics}
  prepare:
    - delete: out/sort-merge-join
  graph:
    vertices:
      - name: input1
        processor: &forward {class: org.apache.tez.examples.HashJoinExample$ForwardingProcessor}
        sources:
          - {name: inputFile, format: Text, paths: [animals]}
      - name: input2
        processor: *forward
        sources:
          - {name: inputFile, format: Text, paths: [pets]}
      - name: joiner
        processor: {class: org.apache.tez.examples.SortMergeJoinExample$SortMergeJoinProcessor}
        parallelism: 2
        sinks:
          - {name: joinOutput, format: Text, path: out/sort-merge-join}
    edges:
      - &sorted {from: input1, to: joiner, type: OrderedPartitioned,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.NullWritable}
      - {<<: *sorted, from: input2}
