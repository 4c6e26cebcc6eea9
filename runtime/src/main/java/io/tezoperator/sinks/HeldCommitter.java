package io.tezoperator.sinks;

import io.tezoperator.storage.Names;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.DagTypeConverters;
import org.apache.tez.dag.api.OutputCommitterDescriptor;
import org.apache.tez.dag.api.OutputDescriptor;
import org.apache.tez.dag.api.RootInputLeafOutput;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.dag.app.dag.impl.OutputCommitterContextImpl;
import org.apache.tez.mapreduce.committer.MROutputCommitter;
import org.apache.tez.runtime.api.OutputCommitterContext;

/** Leaves a sink's uploads pending when Tez commits, so that they appear only when the whole DAG is published. */
public final class HeldCommitter extends MROutputCommitter {
  private static final String ATTEMPT = "_attempt";
  private static final String MARKS = "tez-operator.sink.marks-success";

  public HeldCommitter(OutputCommitterContext context) {
    super(context);
  }

  /** A committer that is to write _SUCCESS deletes the old one as the DAG starts, so we write it in its place. */
  static void takeOverMarker(Configuration settings) {
    settings.setIfUnset(MARKS, settings.get(FileOutputCommitter.SUCCESSFUL_JOB_OUTPUT_DIR_MARKER, "true"));
    settings.setBoolean(FileOutputCommitter.SUCCESSFUL_JOB_OUTPUT_DIR_MARKER, false);
  }

  /** Notes under which master the tasks have left their uploads, since a later one may be the one to publish. */
  @Override
  public void commitOutput() throws IOException {
    Path work = new Path(StandardCharsets.UTF_8.decode(getContext().getUserPayload().getPayload()).toString());
    FileSystem fs = work.getFileSystem(TezUtils.createConfFromUserPayload(getContext().getOutputUserPayload()));
    try (FSDataOutputStream note = fs.create(new Path(work, ATTEMPT))) {
      note.writeInt(getContext().getDAGAttemptNumber());
    }
  }

  /** Does what Tez would have done. The committer's report becomes the _SUCCESS that the sink gets at the end. */
  static void commit(InPlaceSink sink, RootInputLeafOutputProto endpoint, ApplicationId application)
      throws IOException {
    int attempt;
    try (FSDataInputStream note = sink.fs.open(new Path(sink.work, ATTEMPT))) {
      attempt = note.readInt();
    }
    OutputDescriptor output = DagTypeConverters.convertOutputDescriptorFromDAGPlan(endpoint.getIODescriptor());
    Configuration settings = TezUtils.createConfFromUserPayload(output.getUserPayload());
    Path reports = new Path(sink.work, "_report");
    settings.set("fs.s3a.committer.summary.report.directory", reports.toString());
    output.setUserPayload(TezUtils.createUserPayloadFromConf(settings));

    OutputCommitterDescriptor stock = OutputCommitterDescriptor.create(MROutputCommitter.class.getName());
    MROutputCommitter committer = new MROutputCommitter(new OutputCommitterContextImpl(application, attempt, "", "", 0,
        0, new RootInputLeafOutput<>(endpoint.getName(), output, stock)));
    committer.initialize();
    committer.commitOutput();
    if (settings.getBoolean(MARKS, true)) {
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
