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
import org.apache.hadoop.mapred.MapRunner;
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
    // A job goes on when its client has left.
    job.setIfUnset("tez.operator.client.timeout.secs", "0");
    job.setInt(MRJobConfig.MAP_MEMORY_MB, job.getMemoryRequired(TaskType.MAP));
    job.setInt(MRJobConfig.REDUCE_MEMORY_MB, job.getMemoryRequired(TaskType.REDUCE));
    job.set("tez.operator.map.runner", job.get("mapred.map.runner.class", MapRunner.class.getName()));
    job.set("mapred.map.runner.class", "io.tezoperator.task.CountingMapRunner");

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
