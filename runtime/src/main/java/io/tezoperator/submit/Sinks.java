package io.tezoperator.submit;

import io.tezoperator.common.Refusal;
import io.tezoperator.mapreduce.JobOutput;
import io.tezoperator.sinks.Publication;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.storage.Prepare;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.OutputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.mapreduce.committer.MROutputCommitter;
import org.apache.tez.mapreduce.hadoop.MRJobConfig;
import org.apache.tez.runtime.api.LogicalOutput;
import org.apache.tez.runtime.api.OutputCommitter;

/** Checks and completes one vertex's sinks, and hands those that are folders to the attempt's publication. */
record Sinks(ClassCheck classes, PathGuard guard, Publication publication, String vertex, Configuration vertexConf,
    String runKey) {
  private static final String FORMAT = "mapreduce.job.outputformat.class";
  private static final String OLD_FORMAT = "mapred.output.format.class";
  private static final String COMMIT_ALGORITHM = "mapreduce.fileoutputcommitter.algorithm.version";
  private static final Pattern COMMIT_SETTING = Pattern.compile(
      "(fs|dfs|hadoop|io|ipc|mapreduce\\.(fileoutputcommitter|outputcommitter|manifest))\\..*");

  void complete(String field, RootInputLeafOutputProto.Builder sink, Prepare prepare) throws Refusal, IOException {
    classes.entity(field + ".output", sink.getIODescriptor(), LogicalOutput.class);
    classes.entity(field + ".committer", sink.getControllerDescriptor(), OutputCommitter.class);
    if (!isHadoops(sink)) {
      return;
    }
    Configuration settings = Payloads.settings(field, Payloads.of(sink));
    classes.format(field, settings, FORMAT, OLD_FORMAT, OutputFormat.class,
        org.apache.hadoop.mapred.OutputFormat.class);
    // The committer sees only this payload. If it and the tasks disagree, the DAG succeeds with no output.
    vertexConf.forEach(entry -> {
      if (COMMIT_SETTING.matcher(entry.getKey()).matches() && settings.getRaw(entry.getKey()) == null) {
        settings.set(entry.getKey(), entry.getValue());
      }
    });
    shareJobId(field, settings);

    String folder = settings.get(FileOutputFormat.OUTDIR);
    if (folder != null) {
      Configuration conf = Payloads.overlay(vertexConf, settings);
      Location at = guard.sink(field + ".path", new Path(folder), conf);
      boolean stockCommitter = sink.getControllerDescriptor().getClassName().equals(MROutputCommitter.class.getName());
      requireSafeCommit(field, at, stockCommitter, conf);
      if (writesFiles(settings)) {
        publication.addWriter(field, vertex, sink.getName());
        if (stockCommitter) {
          publication.stage(field, at, prepare.deletes(at), sink, settings, conf);
        } else {
          publication.watch(field, at.fs(), at.path());
        }
      }
    }
    Payloads.set(sink, TezUtils.createByteStringFromConf(settings));
  }

  /** A stock client has made its own checks, and meets no refusal that YARN would not give, but for lost data. */
  void completeClients(String field, RootInputLeafOutputProto.Builder sink) throws Refusal, IOException {
    boolean isOfJob = sink.getIODescriptor().getClassName().equals(JobOutput.class.getName());
    if (!isHadoops(sink) && !isOfJob) {
      return;
    }
    Configuration settings = Payloads.settings(field, Payloads.of(sink));
    String folder = settings.get(FileOutputFormat.OUTDIR);
    if (folder == null) {
      return;
    }
    Configuration conf = Payloads.overlay(vertexConf, settings);
    Path path = guard.shared(field, new Path(folder), conf);
    // A MapReduce job's tasks have the master's job id, and always commit.
    if (isOfJob) {
      return;
    }
    if (conf.get("mapreduce.outputcommitter.factory.scheme." + path.toUri().getScheme()) != null) {
      shareJobId(field, settings);
      Payloads.set(sink, TezUtils.createByteStringFromConf(settings));
    }
    // With no committer, the client means to commit by itself.
    if (sink.hasControllerDescriptor() && writesFiles(settings)) {
      publication.addWriter(field, vertex, sink.getName());
      publication.watch(field, path.getFileSystem(conf), path);
    }
  }

  private static boolean isHadoops(RootInputLeafOutputProto.Builder sink) {
    return sink.getIODescriptor().getClassName().startsWith("org.apache.tez.mapreduce.output.");
  }

  /**
   * Master and tasks have different job ids, from which the committers of object stores would derive different folders.
   * The manifest committer of gs and abfs takes another id only under Spark's name for it.
   */
  private void shareJobId(String field, Configuration settings) {
    String id = UUID.nameUUIDFromBytes((runKey + "/" + field).getBytes(StandardCharsets.UTF_8)).toString();
    settings.setIfUnset("fs.s3a.committer.uuid", id);
    settings.setIfUnset("spark.sql.sources.writeJobUUID", id);
  }

  private static void requireSafeCommit(String field, Location at, boolean stockCommitter, Configuration conf)
      throws Refusal {
    // It looks for finished tasks only in the folder of the master just before, and passes over what is missing.
    if (conf.getBoolean("tez.dag.recovery.enabled", false) && conf.getInt(COMMIT_ALGORITHM, 2) == 1) {
      throw new Refusal("UnsafeSink", field + ": with the session's recovery, " + COMMIT_ALGORITHM + " must be 2");
    }
    if (stockCommitter && "s3a".equals(at.path().toUri().getScheme()) && !usesNewApi(conf)) {
      throw new Refusal("UnsafeSink", field + ".format: formats of the old mapred API cannot commit to S3 safely. "
          + "Use the one from org.apache.hadoop.mapreduce.");
    }
  }

  private static boolean usesNewApi(Configuration settings) {
    return settings.getBoolean("mapred.reducer.new-api", false);
  }

  /** Other formats may have a path too, and yet write to a database. Hadoop's default format is text. */
  private boolean writesFiles(Configuration settings) {
    String name = settings.getTrimmed(usesNewApi(settings) ? FORMAT : OLD_FORMAT, FileOutputFormat.class.getName());
    if (name.endsWith(".LazyOutputFormat")) {
      name = settings.getTrimmed(MRJobConfig.LAZY_OUTPUTFORMAT_OUTPUTFORMAT, name);
    }
    return classes.isOneOf(name, FileOutputFormat.class, org.apache.hadoop.mapred.FileOutputFormat.class);
  }
}
