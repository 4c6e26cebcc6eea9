package io.tezoperator.submit;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.UUID;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.OutputFormat;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.mapreduce.committer.MROutputCommitter;
import org.apache.tez.mapreduce.common.MRInputAMSplitGenerator;
import org.apache.tez.mapreduce.protos.MRRuntimeProtos.MRInputUserPayloadProto;
import org.apache.tez.runtime.api.InputInitializer;
import org.apache.tez.runtime.api.LogicalInput;
import org.apache.tez.runtime.api.LogicalOutput;
import org.apache.tez.runtime.api.OutputCommitter;

/** Checks and completes one vertex's sources and sinks, and tells the guard which paths they use. */
record Endpoints(ClassCheck classes, PathGuard guard, Configuration vertexConf, String runKey) {
  private static final String INPUT_FORMAT = "mapreduce.job.inputformat.class";
  private static final String OUTPUT_FORMAT = "mapreduce.job.outputformat.class";
  private static final String OUTPUT_FOLDER = "mapreduce.output.fileoutputformat.outputdir";
  private static final String COMMIT_ALGORITHM = "mapreduce.fileoutputcommitter.algorithm.version";
  private static final Pattern COMMIT_SETTING = Pattern.compile(
      "(fs|dfs|hadoop|io|ipc|mapreduce\\.(fileoutputcommitter|outputcommitter))\\..*");

  void source(String field, RootInputLeafOutputProto.Builder source) throws Refusal, IOException {
    classes.entity(field + ".input", source.getIODescriptor(), LogicalInput.class);
    classes.entity(field + ".initializer", source.getControllerDescriptor(), InputInitializer.class);
    if (!source.getIODescriptor().getClassName().startsWith("org.apache.tez.mapreduce.input.")) {
      return;
    }
    MRInputUserPayloadProto payload = MRInputUserPayloadProto.parseFrom(payloadOf(source));
    Configuration settings = Payloads.settings(field, payload.getConfigurationBytes());
    if (moveOldFormat(field, settings, INPUT_FORMAT, "mapred.input.format.class", InputFormat.class,
        org.apache.hadoop.mapred.InputFormat.class)) {
      setPayload(source, payload.toBuilder().setConfigurationBytes(TezUtils.createByteStringFromConf(settings))
          .build().toByteString());
    }
    boolean listedByMaster =
        source.getControllerDescriptor().getClassName().equals(MRInputAMSplitGenerator.class.getName());
    Configuration conf = Payloads.overlay(vertexConf, settings);
    for (Path path : FileInputFormat.getInputPaths(new JobConf(settings))) {
      guard.source(field + ".paths", path, conf, listedByMaster);
    }
  }

  void sink(String field, RootInputLeafOutputProto.Builder sink) throws Refusal, IOException {
    classes.entity(field + ".output", sink.getIODescriptor(), LogicalOutput.class);
    classes.entity(field + ".committer", sink.getControllerDescriptor(), OutputCommitter.class);
    if (!sink.getIODescriptor().getClassName().startsWith("org.apache.tez.mapreduce.output.")) {
      return;
    }
    Configuration settings = Payloads.settings(field, payloadOf(sink));
    moveOldFormat(field, settings, OUTPUT_FORMAT, "mapred.output.format.class", OutputFormat.class,
        org.apache.hadoop.mapred.OutputFormat.class);
    // The committer sees only this payload. If it and the tasks disagree, the DAG succeeds with no output.
    vertexConf.forEach(entry -> {
      if (COMMIT_SETTING.matcher(entry.getKey()).matches() && settings.getRaw(entry.getKey()) == null) {
        settings.set(entry.getKey(), entry.getValue());
      }
    });
    // Master and tasks have different job ids, from which S3's committers would derive different folders.
    settings.setIfUnset("fs.s3a.committer.uuid", UUID.nameUUIDFromBytes(
        ByteString.copyFromUtf8(runKey + "/" + field).toByteArray()).toString());
    setPayload(sink, TezUtils.createByteStringFromConf(settings));

    String folder = settings.get(OUTPUT_FOLDER);
    if (folder != null) {
      Configuration conf = Payloads.overlay(vertexConf, settings);
      Path path = guard.sink(field + ".path", new Path(folder), conf);
      // It looks for finished tasks only in the folder of the master just before, and passes over what is missing.
      if (conf.getBoolean("tez.dag.recovery.enabled", false) && conf.getInt(COMMIT_ALGORITHM, 2) == 1) {
        throw new Refusal("UnsafeSink", field + ": with the session's recovery, " + COMMIT_ALGORITHM + " must be 2");
      }
      boolean stockCommitter = sink.getControllerDescriptor().getClassName().equals(MROutputCommitter.class.getName());
      if (stockCommitter && path.toUri().getScheme().equals("s3a")
          && !settings.getBoolean("mapred.reducer.new-api", false)) {
        throw new Refusal("UnsafeSink", field + ".format: formats of the old mapred API cannot commit to S3 safely. "
            + "Use the one from org.apache.hadoop.mapreduce.");
      }
    }
  }

  /** Refuses a sink that would vanish with its pod. */
  static void requireLasting(String field, RootInputLeafOutputProto sink, PathGuard guard, Configuration vertexConf)
      throws Refusal, IOException {
    if (sink.getIODescriptor().getClassName().startsWith("org.apache.tez.mapreduce.output.")) {
      Configuration settings = Payloads.settings(field, sink.getIODescriptor().getTezUserPayload().getUserPayload());
      if (settings.get(OUTPUT_FOLDER) != null) {
        guard.shared(field, new Path(settings.get(OUTPUT_FOLDER)), Payloads.overlay(vertexConf, settings));
      }
    }
  }

  /** Only a JVM can tell which of Hadoop's two APIs a format is for, so the compiler always says the new one. */
  private boolean moveOldFormat(String field, Configuration settings, String newKey, String oldKey, Class<?> newApi,
      Class<?> oldApi) throws Refusal {
    String name = settings.getTrimmed(newKey);
    if (name == null || !settings.getBoolean("mapred.mapper.new-api", false)
        || newApi.isAssignableFrom(classes.find(field + ".format", name, newApi, oldApi))) {
      return false;
    }
    settings.unset(newKey);
    settings.set(oldKey, name);
    settings.setBoolean("mapred.mapper.new-api", false);
    settings.setBoolean("mapred.reducer.new-api", false);
    return true;
  }

  private static ByteString payloadOf(RootInputLeafOutputProto.Builder endpoint) {
    return endpoint.getIODescriptor().getTezUserPayload().getUserPayload();
  }

  private static void setPayload(RootInputLeafOutputProto.Builder endpoint, ByteString payload) {
    endpoint.getIODescriptorBuilder().getTezUserPayloadBuilder().setUserPayload(payload);
  }
}
