# Pairs every animal that is a pet with every colour.
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: cartesian-product
spec:
  sessionRef: {name: analytics}
  prepare:
    - delete: out/cartesian-product
  graph:
    vertices:
      - name: Vertex1
        processor: &tokenize {class: org.apache.tez.examples.CartesianProduct$TokenProcessor}
        sources:
          - {name: Input1, format: Text, paths: [animals], groupSplits: false}
      - name: Vertex2
        processor: *tokenize
        sources:
          - {name: Input1, format: Text, paths: [colours]}
      - name: Vertex3
        processor: *tokenize
        sources:
          - {name: Input1, format: Text, paths: [pets]}
      - name: Vertex4
        processor: {class: org.apache.tez.examples.CartesianProduct$JoinProcessor}
        manager:
          cartesian: {maxParallelism: 4, minOpsPerTask: 4}
        sinks:
          - {name: Output, format: Text, path: out/cartesian-product}
    edges:
      - &words {from: Vertex1, to: Vertex4, type: Cartesian,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.IntWritable}
      - {<<: *words, from: Vertex2}
      - {<<: *words, from: Vertex3, type: Broadcast}
