package io.tezoperator.mapreduce;

import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.split.JobSplit;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;
import org.apache.tez.runtime.api.ProcessorContext;

/** The processor of a job's maps. */
public final class MapRun extends TaskRun {
  public MapRun(ProcessorContext context) {
    super(context);
  }

  @Override
  Task createTask() throws IOException {
    TaskAttemptID attempt = attempt(TaskType.MAP);
    JobSplit.TaskSplitMetaInfo[] splits = SplitMetaInfoReader.readSplitMetaInfo(attempt.getJobID(),
        FileSystem.getLocal(job), job, local(MRJobConfig.JOB_SPLIT).getParent());
    int index = getContext().getTaskIndex();
    return new MapTask(local(MRJobConfig.JOB_CONF_FILE).toString(), attempt, index, splits[index].getSplitIndex(), 1);
  }
}
