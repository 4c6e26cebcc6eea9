package io.tezoperator.mapreduce;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.v2.util.MRApps;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.runtime.api.AbstractLogicalIOProcessor;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.LogicalInput;
import org.apache.tez.runtime.api.LogicalOutput;
import org.apache.tez.runtime.api.ProcessorContext;
import org.slf4j.LoggerFactory;

/** Does for one of Hadoop's tasks what YARN's child process would. */
abstract class TaskRun extends AbstractLogicalIOProcessor {
  /** Hadoop and Tez make their plugins by reflection, and those find the task here. A JVM runs one at a time. */
  private static volatile TaskRun current;

  JobConf job;
  Task task;
  LogicalInput input;
  LogicalOutput output;
  /** Set once a map has begun to write. */
  Task.TaskReporter reporter;
  private Umbilical umbilical;

  TaskRun(ProcessorContext context) {
    super(context);
  }

  static TaskRun current() {
    return current;
  }

  /** A file of the job's, which the worker has put into this JVM's folder. */
  static Path local(String name) {
    return new Path("file", null, new File(name).getAbsolutePath());
  }

  final TaskAttemptID attempt(TaskType type) {
    JobID id = JobID.downgrade(TypeConverter.fromYarn(getContext().getApplicationId()));
    return new TaskAttemptID(new TaskID(id, type, getContext().getTaskIndex()), getContext().getTaskAttemptNumber());
  }

  abstract Task createTask() throws IOException;

  @Override
  public final void initialize() throws IOException {
    job = readJob();
    job.setCredentials(UserGroupInformation.getCurrentUser().getCredentials());
    job.setInt(MRJobConfig.APPLICATION_ATTEMPT_ID, getContext().getDAGAttemptNumber());
    job.setIfUnset(MRJobConfig.TASK_PROGRESS_REPORT_INTERVAL, "1000");
    job.set(MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, EdgeCollector.class.getName());
    job.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, EdgeShuffle.class.getName());
    File scratch = new File(getContext().getWorkDirs()[0], getContext().getUniqueIdentifier());
    job.set(MRConfig.LOCAL_DIR, scratch.getPath());
    job.set(MRJobConfig.JOB_LOCAL_DIR, Files.createDirectories(scratch.toPath().resolve("work")).toString());
    MRApps.setupDistributedCacheLocal(job);
    // On the local file system, relative paths must go on leading to the distributed cache.
    if (!FileSystem.getDefaultUri(job).getScheme().equals("file")) {
      FileSystem.get(job).setWorkingDirectory(job.getWorkingDirectory());
    }
    task = createTask();
    task.localizeConfiguration(job);
    task.setConf(job);
    umbilical = new Umbilical(getContext(), task.isMapTask() && job.getNumReduceTasks() > 0);
    current = this;
  }

  /** The job as it was submitted, on top of the session's settings for file systems and their secrets. */
  private JobConf readJob() {
    JobConf settings = new JobConf();
    getContext().getContainerConfiguration().forEach(entry -> {
      // Tez has rewritten those of MapReduce for its own layer.
      if (!entry.getKey().startsWith("mapred")) {
        settings.set(entry.getKey(), entry.getValue());
      }
    });
    Configuration submitted = new Configuration(false);
    submitted.addResource(local(MRJobConfig.JOB_CONF_FILE));
    submitted.forEach(entry -> settings.set(entry.getKey(), entry.getValue()));
    return settings;
  }

  @Override
  public final void run(Map<String, LogicalInput> inputs, Map<String, LogicalOutput> outputs) throws Exception {
    input = inputs.values().stream().findFirst().orElse(null);
    output = outputs.values().iterator().next();
    boolean hasSucceeded = false;
    try {
      task.run(job, umbilical);
      hasSucceeded = true;
    } finally {
      if (!hasSucceeded) {
        abortQuietly();
      }
    }
  }

  private void abortQuietly() {
    try {
      umbilical.cleanUpAfter(task);
    } catch (IOException | RuntimeException e) {
      LoggerFactory.getLogger(TaskRun.class).warn("Could not discard the attempt's output", e);
    }
  }

  @Override
  public final void handleEvents(List<Event> events) {}

  /** Tez has closed the output by now, and a combiner has counted until then. */
  @Override
  public final void close() {
    if (umbilical != null) {
      umbilical.copyCounters();
    }
  }
}
