# Every night: wait for yesterday's files, count their words, and tell somebody if that fails.
apiVersion: tez-operator.io/v1alpha1
kind: TezSchedule
metadata:
  name: nightly
spec:
  cron: "0 2 * * *"
  timeZone: Europe/Paris
  start: 2026-01-01T00:00:00Z
  catchUp: None
  parameters:
    day: {time: {offset: -1d, format: "%Y-%m-%d"}}
  steps:
    - name: count
      spec:
        sessionRef: {name: analytics}
        waitFor: {paths: [days/$(day)/_SUCCESS], timeout: 6h}
        prepare: [{delete: out/$(day)}]
        graph:
          vertices:
            - name: Tokenizer
              processor: {class: org.apache.tez.examples.WordCount$TokenProcessor}
              sources: [{name: Input, format: Text, paths: [days/$(day)]}]
            - name: Summation
              processor: {class: org.apache.tez.examples.WordCount$SumProcessor}
              parallelism: 1
              sinks: [{name: Output, format: Text, path: out/$(day)}]
          edges:
            - {from: Tokenizer, to: Summation, type: OrderedPartitioned,
               key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.IntWritable}
    - name: tell
      spec:
        sessionRef: {name: analytics}
        dependsOn: [{name: count, outcome: Failed}]
        notify:
          webhook: {urlFrom: {name: chat, key: url}}
          text: The count of $(day) failed.
