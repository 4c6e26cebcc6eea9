package io.tezoperator.mapreduce;

import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.tez.runtime.api.ProcessorContext;

/** The processor of a job's reduces. */
public final class ReduceRun extends TaskRun {
  public ReduceRun(ProcessorContext context) {
    super(context);
  }

  @Override
  Task createTask() {
    return new ReduceTask(local(MRJobConfig.JOB_CONF_FILE).toString(), attempt(TaskType.REDUCE),
        getContext().getTaskIndex(), job.getNumMapTasks(), 1);
  }
}
