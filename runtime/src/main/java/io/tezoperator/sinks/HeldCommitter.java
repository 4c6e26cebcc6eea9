package io.tezoperator.sinks;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.tez.common.TezUtils;
import org.apache.tez.mapreduce.committer.MROutputCommitter;
import org.apache.tez.runtime.api.OutputCommitterContext;

/** Leaves a sink's uploads pending when Tez commits, so that they appear only when the whole DAG is published. */
public final class HeldCommitter extends MROutputCommitter {
  static final String ATTEMPT = "_attempt";
  static final String MARKS = "tez-operator.sink.marks-success";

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
}
