package io.tezoperator.client;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.SkipBadRecords;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.tez.dag.api.TezConfiguration;

/** What MapReduce would do for a job, and Tez's runner would not, as settings. */
final class JobSettings {
  private static final String UNPACKED = "job.jar.unpacked";

  private JobSettings() {}

  static Configuration forTez(Configuration given, Path jobFolder) throws IOException {
    JobConf job = new JobConf(new TezConfiguration(new YarnConfiguration(given)));
    refuseWhatDiffers(job);
    // A job goes on when its client has left.
    job.setIfUnset("tez.operator.client.timeout.secs", "0");
    job.setInt(MRJobConfig.MAP_MEMORY_MB, job.getMemoryRequired(TaskType.MAP));
    job.setInt(MRJobConfig.REDUCE_MEMORY_MB, job.getMemoryRequired(TaskType.REDUCE));
    job.setBoolean(TezConfiguration.TEZ_USER_CLASSPATH_FIRST,
        job.getBoolean(MRJobConfig.MAPREDUCE_JOB_USER_CLASSPATH_FIRST, false)
            || job.getBoolean(MRJobConfig.MAPREDUCE_JOB_CLASSLOADER, false));
    // On YARN each task has a new JVM, and a mapper that keeps its state in static fields relies on that.
    job.setBoolean(TezConfiguration.TEZ_AM_CONTAINER_REUSE_ENABLED, job.getNumTasksToExecutePerJvm() != 1);
    job.setIfUnset(TezConfiguration.TEZ_CANCEL_DELEGATION_TOKENS_ON_COMPLETION,
        job.get(MRJobConfig.JOB_CANCEL_DELEGATION_TOKEN, "true"));

    List<String> classPath = new ArrayList<>();
    if (job.getJar() != null && hasLibraries(new Path(job.getJar()), job)) {
      JobCache.ARCHIVES.add(job, new Path(job.getJar()), UNPACKED);
      Collections.addAll(classPath, "$PWD/" + UNPACKED + "/classes", "$PWD/" + UNPACKED + "/lib/*");
    }
    // Tez's own class path has every jar of the task's folder, but no archive and no file of another name.
    for (String key : Arrays.asList(MRJobConfig.CLASSPATH_FILES, MRJobConfig.CLASSPATH_ARCHIVES)) {
      for (String entry : job.getTrimmedStrings(key)) {
        classPath.add("$PWD/" + linkName(entry, job).replaceAll("[\\\\$`\"]", "\\\\$0"));
      }
    }
    if (!classPath.isEmpty()) {
      Collections.addAll(classPath, job.getStrings(TezConfiguration.TEZ_CLUSTER_ADDITIONAL_CLASSPATH_PREFIX, ""));
      job.set(TezConfiguration.TEZ_CLUSTER_ADDITIONAL_CLASSPATH_PREFIX, String.join(":", classPath));
    }
    JobCache.complete(job, jobFolder);
    return job;
  }

  /** Each of these needs YARN's own master or Hadoop's own shuffle. */
  private static void refuseWhatDiffers(JobConf job) throws IOException {
    if (SkipBadRecords.getMapperMaxSkipRecords(job) > 0) {
      throw unsupported(MRJobConfig.MAP_SKIP_MAX_RECORDS, "skipping bad records");
    }
    if (SkipBadRecords.getReducerMaxSkipGroups(job) > 0) {
      throw unsupported(MRJobConfig.REDUCE_SKIP_MAXGROUPS, "skipping bad records");
    }
    if (job.get("mapreduce.pipes.executable") != null) {
      throw unsupported("mapreduce.pipes.executable", "Hadoop Pipes");
    }
    for (String key : Arrays.asList(MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, MRConfig.SHUFFLE_CONSUMER_PLUGIN)) {
      for (String plugin : job.getTrimmedStrings(key)) {
        // Hadoop's own differ only in speed.
        if (!plugin.startsWith("org.apache.hadoop.")) {
          throw unsupported(key, "the plugin " + plugin + " in place of Tez's shuffle");
        }
      }
    }
  }

  private static IOException unsupported(String key, String what) {
    return new IOException("the job was not submitted, since tez-operator cannot run " + what + ". Unset " + key + ".");
  }

  private static boolean hasLibraries(Path jar, Configuration conf) throws IOException {
    try (ZipInputStream entries = new ZipInputStream(jar.getFileSystem(conf).open(jar))) {
      for (ZipEntry entry = entries.getNextEntry(); entry != null; entry = entries.getNextEntry()) {
        if (entry.getName().matches("lib/[^/]+\\.jar|classes/.+")) {
          return true;
        }
      }
      return false;
    }
  }

  /** A cached file lies in the task's folder under the fragment of its URI, if it has one. */
  private static String linkName(String path, Configuration job) throws IOException {
    for (String key : Arrays.asList(MRJobConfig.CACHE_FILES, MRJobConfig.CACHE_ARCHIVES)) {
      for (String cached : job.getTrimmedStrings(key)) {
        URI uri = URI.create(cached);
        if (uri.getFragment() != null && uri.getPath().equals(JobCache.qualified(new Path(path), job).getPath())) {
          return uri.getFragment();
        }
      }
    }
    return new Path(path).getName();
  }
}
