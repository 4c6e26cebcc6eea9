package io.tezoperator.submit;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnsafeByteOperations;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;

/** Reads a submission's plan from wherever it is. */
final class PlanReader {
  /** A task's share of the plan travels in one Hadoop RPC reply, and those end at 128 MiB. */
  private static final long LIMIT_MIB = 120;
  /** Tez holds several copies of a payload while it hands a task out. */
  private static final long HEAP_FACTOR = 6;

  private PlanReader() {}

  static DAGPlan read(SubmitRequest request, Configuration conf) throws Refusal {
    ByteString bytes = request.hasUri() ? download(request.getUri(), conf)
        : request.hasCompiled() ? request.getCompiled() : request.getSerialized();
    try {
      CodedInputStream input = bytes.newCodedInput();
      input.enableAliasing(true);
      return DAGPlan.parser().parseFrom(input);
    } catch (InvalidProtocolBufferException e) {
      throw new Refusal("InvalidPlan", "plan: not a serialized DAGPlan: " + e.getMessage());
    }
  }

  private static ByteString download(String uri, Configuration conf) throws Refusal {
    Path path = new Path(uri);
    try {
      FileSystem fs = FileSystems.of(path, conf);
      long size = fs.getFileStatus(path).getLen();
      if (size > LIMIT_MIB << 20) {
        throw new Refusal("PlanTooLarge", "plan.uri: " + uri + " has " + size + " bytes; the limit is " + LIMIT_MIB
            + " MiB");
      }
      if (size > Runtime.getRuntime().maxMemory() / HEAP_FACTOR) {
        throw new Refusal("PlanTooLarge", "plan.uri: " + uri + " needs a master with a heap of "
            + (size * HEAP_FACTOR >> 20) + " MiB; raise master.resources.memory");
      }
      byte[] bytes = new byte[(int) size];
      try (FSDataInputStream content = fs.open(path)) {
        content.readFully(bytes);
      }
      return UnsafeByteOperations.unsafeWrap(bytes);
    } catch (IOException e) {
      throw new Refusal("FileNotReadable", "plan.uri: cannot read " + uri + ": " + e.getMessage());
    }
  }
}
