# Counts the words of two folders together. Summation sees the group as one input.
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: union
spec:
  sessionRef: {name: analytics}
  prepare:
    - delete: out/union
  graph:
    vertices:
      - name: Animals
        processor: &tokenize {class: org.apache.tez.examples.WordCount$TokenProcessor}
        sources:
          - {name: Input, format: Text, paths: [animals]}
      - name: Pets
        processor: *tokenize
        sources:
          - {name: Input, format: Text, paths: [pets]}
      - name: Summation
        processor: {class: org.apache.tez.examples.WordCount$SumProcessor}
        parallelism: 2
        sinks:
          - {name: Output, format: Text, path: out/union}
    groups:
      - {name: Tokenizer, members: [Animals, Pets]}
    edges:
      - {from: Tokenizer, to: Summation, type: OrderedPartitioned,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.IntWritable}
