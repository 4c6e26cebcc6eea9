# Counts the words in the folder `input`. It needs no session to run locally:
#   kubectl tez run --local examples/wordcount.yaml
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: wordcount
spec:
  sessionRef: {name: analytics}
  deadline: 10m
  prepare:
    - delete: counts
  graph:
    vertices:
      - name: Tokenizer
        processor: {class: org.apache.tez.examples.WordCount$TokenProcessor}
        sources:
          - {name: Input, format: Text, paths: [input]}
      - name: Summation
        processor: {class: org.apache.tez.examples.WordCount$SumProcessor}
        parallelism: 2
        sinks:
          - {name: Output, format: Text, path: counts}
    edges:
      - from: Tokenizer
        to: Summation
        type: OrderedPartitioned
        key: org.apache.hadoop.io.Text
        value: org.apache.hadoop.io.IntWritable
