# Each night: wait for the day's files, load them into Hive, count their words with a graph, and report by webhook.
# It needs examples/session.yaml, examples/hive/hive.yaml, and a Secret `chat` with the webhook's `url`.
apiVersion: tez-operator.io/v1alpha1
kind: TezSchedule
metadata:
  name: visits
spec:
  cron: "0 2 * * *"
  start: 2026-01-01T00:00:00Z
  catchUp: None
  parameters:
    day: {time: {offset: -1d, format: "%Y-%m-%d"}}
  steps:
    - name: load
      spec:
        sessionRef: {name: analytics}
        waitFor: {paths: [days/$(day)/_SUCCESS], timeout: 6h}
        sql:
          url: jdbc:hive2://hiveserver2:10000/default
          variables: {day: $(day)}
          captureOutput: true
          source: |
            CREATE EXTERNAL TABLE IF NOT EXISTS visits (line string) PARTITIONED BY (day string);
            ALTER TABLE visits ADD IF NOT EXISTS PARTITION (day='${day}') LOCATION 'file:///data/days/${day}';
            INSERT OVERWRITE DIRECTORY 'file:///data/clean/${day}' SELECT lower(line) FROM visits WHERE day='${day}';
            SELECT count(*) AS total FROM visits WHERE day='${day}';
    - name: count
      spec:
        sessionRef: {name: analytics}
        dependsOn: [{name: load}]
        prepare: [{delete: words/$(day)}]
        graph:
          vertices:
            - name: Tokenizer
              processor: {class: org.apache.tez.examples.WordCount$TokenProcessor}
              sources: [{name: Input, format: Text, paths: [clean/$(day)]}]
            - name: Summation
              processor: {class: org.apache.tez.examples.WordCount$SumProcessor}
              parallelism: 1
              sinks: [{name: Output, format: Text, path: words/$(day)}]
          edges:
            - {from: Tokenizer, to: Summation, type: OrderedPartitioned,
               key: org.apache.hadoop.io.Text, value: org.apache.hadoop.io.IntWritable}
    - name: report
      spec:
        sessionRef: {name: analytics}
        dependsOn: [{name: count}]
        parameters:
          total: {fromOutput: {dag: load, key: total}}
        notify:
          webhook: {urlFrom: {name: chat, key: url}}
          text: $(day) had $(total) visits.
