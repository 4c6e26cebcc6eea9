package io.tezoperator.sinks;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tezoperator.storage.Names;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.DagTypeConverters;
import org.apache.tez.dag.api.OutputCommitterDescriptor;
import org.apache.tez.dag.api.OutputDescriptor;
import org.apache.tez.dag.api.RootInputLeafOutput;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.dag.app.dag.impl.OutputCommitterContextImpl;
import org.apache.tez.mapreduce.committer.MROutputCommitter;

/** The uploads that a HeldCommitter has left pending. */
record HeldUploads(RootInputLeafOutputProto.Builder endpoint, ApplicationId application) {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** The files that `commit` will make. Only the magic committer keeps its lists in the sink, one for each task. */
  Optional<Contents> pending(Sink sink) throws IOException {
    String job = TezUtils.createConfFromUserPayload(output().getUserPayload()).get("fs.s3a.committer.uuid");
    Path magic = Names.child(sink.folder, "__magic_job-" + job);
    if (!sink.fs.exists(magic)) {
      return Optional.empty();
    }
    List<String> lists =
        Contents.of(sink.fs, magic).files().keySet().stream().filter(name -> name.endsWith(".pendingset")).toList();
    // An object's key is its path without the first slash.
    String prefix = (sink.folder.toUri().getPath() + "/").replaceFirst("^/+", "");
    Map<String, String> sizes = new ConcurrentHashMap<>();
    Stores.forEach(sink.fs, lists, list -> {
      try (InputStream content = sink.fs.open(Names.child(magic, list))) {
        for (JsonNode upload : JSON.readTree(content).path("commits")) {
          sizes.put(upload.path("destinationKey").asText().substring(prefix.length()), upload.path("length").asText());
        }
      }
    });
    return Optional.of(new Contents(sizes));
  }

  private OutputDescriptor output() {
    return DagTypeConverters.convertOutputDescriptorFromDAGPlan(endpoint.getIODescriptor());
  }

  /** Does what Tez would have done. The committer's report becomes the _SUCCESS that the sink gets at the end. */
  void commit(Sink sink) throws IOException {
    int attempt;
    try (FSDataInputStream note = sink.fs.open(new Path(sink.work, HeldCommitter.ATTEMPT))) {
      attempt = note.readInt();
    }
    OutputDescriptor output = output();
    Configuration settings = TezUtils.createConfFromUserPayload(output.getUserPayload());
    Path reports = new Path(sink.work, "_report");
    settings.set("fs.s3a.committer.summary.report.directory", reports.toString());
    output.setUserPayload(TezUtils.createUserPayloadFromConf(settings));

    OutputCommitterDescriptor stock = OutputCommitterDescriptor.create(MROutputCommitter.class.getName());
    MROutputCommitter committer = new MROutputCommitter(new OutputCommitterContextImpl(application, attempt, "", "", 0,
        0, new RootInputLeafOutput<>(endpoint.getName(), output, stock)));
    committer.initialize();
    committer.commitOutput();
    if (settings.getBoolean(HeldCommitter.MARKS, true)) {
      try (OutputStream marker = sink.fs.create(new Path(sink.staged(sink.work), Contents.SUCCESS))) {
        for (FileStatus report : Names.entries(sink.fs, reports)) {
          try (InputStream content = sink.fs.open(report.getPath())) {
            content.transferTo(marker);
          }
        }
      }
    }
  }
}
