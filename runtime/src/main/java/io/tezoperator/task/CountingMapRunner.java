package io.tezoperator.task;

import java.io.IOException;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapRunnable;
import org.apache.hadoop.mapred.MapRunner;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.tez.common.counters.TaskCounter;

/** Counts the input records of a map in MapReduce's old API, which Tez reads past its own counter. */
public final class CountingMapRunner<K, V, L, W> implements MapRunnable<K, V, L, W> {
  private MapRunnable<K, V, L, W> runner;

  @Override
  @SuppressWarnings("unchecked") // A job names its runner without types.
  public void configure(JobConf job) {
    runner =
        ReflectionUtils.newInstance(job.getClass("tez.operator.map.runner", MapRunner.class, MapRunnable.class), job);
  }

  @Override
  public void run(RecordReader<K, V> input, OutputCollector<L, W> output, Reporter reporter) throws IOException {
    runner.run(new Counted<>(input, reporter.getCounter(TaskCounter.INPUT_RECORDS_PROCESSED)), output, reporter);
  }

  private record Counted<K, V>(RecordReader<K, V> input, Counters.Counter records) implements RecordReader<K, V> {
    @Override
    public boolean next(K key, V value) throws IOException {
      boolean hasNext = input.next(key, value);
      records.increment(hasNext ? 1 : 0);
      return hasNext;
    }

    @Override
    public K createKey() {
      return input.createKey();
    }

    @Override
    public V createValue() {
      return input.createValue();
    }

    @Override
    public long getPos() throws IOException {
      return input.getPos();
    }

    @Override
    public float getProgress() throws IOException {
      return input.getProgress();
    }

    @Override
    public void close() throws IOException {
      input.close();
    }
  }
}
