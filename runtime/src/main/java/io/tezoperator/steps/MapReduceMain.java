package io.tezoperator.steps;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RunningJob;
import org.apache.hadoop.mapreduce.Counter;

/**
 * Oozie's map-reduce action: runs the job that the driver's settings describe, with the driver's files. Its outputs
 * are the job's counters, as `GROUP::NAME`. Arguments: the archives, each as `PATH#NAME`.
 */
public final class MapReduceMain {
  private MapReduceMain() {}

  public static void main(String[] archives) throws IOException, ReflectiveOperationException {
    JobConf job = new JobConf();
    List<String> jars = new ArrayList<>();
    List<String> files = new ArrayList<>();
    for (File file : new File(System.getProperty("user.dir")).listFiles(File::isFile)) {
      (file.getName().endsWith(".jar") ? jars : files).add(file.toURI().toString());
    }
    List<String> qualified = new ArrayList<>();
    for (String archive : archives) {
      int link = archive.lastIndexOf('#') < 0 ? archive.length() : archive.lastIndexOf('#');
      org.apache.hadoop.fs.Path path = new org.apache.hadoop.fs.Path(archive.substring(0, link));
      qualified.add(path.getFileSystem(job).makeQualified(path).toUri() + archive.substring(link));
    }
    setList(job, "tmpjars", jars);
    setList(job, "tmpfiles", files);
    setList(job, "tmparchives", qualified);
    job.setBoolean("mapreduce.client.genericoptionsparser.used", true);
    String configurator = job.get("oozie.action.config.class");
    if (configurator != null) {
      Class<?> type = Class.forName(configurator);
      type.getMethod("configure", JobConf.class).invoke(type.getConstructor().newInstance(), job);
    }
    RunningJob running = new JobClient(job).submitJob(job);
    running.waitForCompletion();
    if (!running.isSuccessful()) {
      throw new IOException("the job failed: " + running.getFailureInfo());
    }
    Properties counters = new Properties();
    for (Counters.Group group : running.getCounters()) {
      for (Counter counter : group) {
        counters.setProperty(group.getName() + "::" + counter.getName(), Long.toString(counter.getValue()));
      }
    }
    try (OutputStream file = Files.newOutputStream(Path.of(System.getProperty("oozie.action.output.properties")))) {
      counters.store(file, null);
    }
  }

  private static void setList(JobConf job, String name, List<String> entries) {
    if (!entries.isEmpty()) {
      job.set(name, String.join(",", entries));
    }
  }
}
