# Counts words, and sorts them by their count.
apiVersion: tez-operator.io/v1alpha1
kind: TezDag
metadata:
  name: ordered-wordcount
spec:
  sessionRef: {name: analytics}
  prepare:
    - delete: out/ordered-wordcount
  graph:
    vertices:
      - name: Tokenizer
        processor: {class: org.apache.tez.examples.WordCount$TokenProcessor}
        sources:
          - {name: Input, format: Text, paths: [input]}
      - name: Summation
        processor: {class: org.apache.tez.examples.OrderedWordCount$SumProcessor}
        parallelism: 4
        manager:
          shuffle: {autoParallelism: true}
      - name: Sorter
        processor: {class: org.apache.tez.examples.OrderedWordCount$NoOpSorter}
        parallelism: 1
        sinks:
          - {name: Output, format: Text, path: out/ordered-wordcount}
    edges:
      - {from: Tokenizer, to: Summation, type: OrderedPartitioned, compression: Snappy,
         key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.IntWritable}
      - {from: Summation, to: Sorter, type: OrderedPartitioned,
         key: org.apache.hadoop.io.IntWritable, value: org.apache.hadoop.io.Text}
