package io.tezoperator.mapreduce;

import java.io.IOException;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.tez.runtime.api.TaskContext;
import org.apache.tez.runtime.library.common.combine.Combiner;
import org.apache.tez.runtime.library.common.sort.impl.IFile;
import org.apache.tez.runtime.library.common.sort.impl.TezRawKeyValueIterator;

/** Lets Tez's sorter call the job's combiner, of either API and with its own grouping. */
public final class JobCombiner implements Combiner {
  private final Task.CombinerRunner<Object, Object> runner;
  private final Counters.Counter written;

  public JobCombiner(TaskContext context) throws ClassNotFoundException {
    TaskRun run = TaskRun.current();
    Counters.Counter read = run.reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS);
    written = run.reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS);
    runner = Task.CombinerRunner.create(run.job, run.task.getTaskID(), read, run.reporter, null);
  }

  @Override
  public void combine(TezRawKeyValueIterator records, IFile.Writer writer) throws IOException, InterruptedException {
    try {
      runner.combine(new Records(records), (key, value) -> {
        writer.append(key, value);
        written.increment(1);
      });
    } catch (ClassNotFoundException e) {
      throw new IOException(e);
    }
  }
}
