package io.tezoperator.mapreduce;

import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.tez.runtime.library.api.KeyValueWriter;
import org.apache.tez.runtime.library.api.Partitioner;

/** Gives a map's output to Tez's ordered edge. */
public final class EdgeCollector implements MapOutputCollector<Object, Object> {
  /** Hadoop has asked the job's partitioner already, and Tez's writer takes no partition. */
  private static final ThreadLocal<int[]> PARTITION = ThreadLocal.withInitial(() -> new int[1]);

  private KeyValueWriter writer;
  private Counters.Counter records;

  /** Tez's partitioner, which it calls on the thread that writes. */
  public static final class GivenPartition implements Partitioner {
    @Override
    public int getPartition(Object key, Object value, int partitions) {
      return PARTITION.get()[0];
    }
  }

  @Override
  public void init(Context context) throws IOException {
    TaskRun run = TaskRun.current();
    run.reporter = context.getReporter();
    records = context.getReporter().getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
    // The task looks at the size of this file when it ends, and would warn if there were none.
    FileSystem.getLocal(run.job).getRaw().create(run.task.getMapOutputFile().getOutputFileForWrite(0)).close();
    try {
      run.output.start();
      writer = (KeyValueWriter) run.output.getWriter();
    } catch (Exception e) {
      throw new IOException(e);
    }
  }

  @Override
  public void collect(Object key, Object value, int partition) throws IOException {
    PARTITION.get()[0] = partition;
    writer.write(key, value);
    records.increment(1);
  }

  /** Tez sorts the last records when it closes its output. */
  @Override
  public void flush() {}

  @Override
  public void close() {}
}
