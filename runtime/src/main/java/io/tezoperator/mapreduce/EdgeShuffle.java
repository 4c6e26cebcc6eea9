package io.tezoperator.mapreduce;

import java.io.IOException;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.runtime.library.input.OrderedGroupedInputLegacy;

/** Gives a reduce the merged records of Tez's ordered edge. */
public final class EdgeShuffle implements ShuffleConsumerPlugin<Object, Object> {
  private Context<Object, Object> context;

  @Override
  public void init(Context<Object, Object> given) {
    context = given;
  }

  @Override
  public RawKeyValueIterator run() throws IOException, InterruptedException {
    OrderedGroupedInputLegacy input = (OrderedGroupedInputLegacy) TaskRun.current().input;
    input.start();
    try {
      RawKeyValueIterator records = new Records(input.getIterator());
      context.getCopyPhase().complete();
      return records;
    } catch (TezException e) {
      throw new IOException(e);
    }
  }

  /** Tez closes its input itself. */
  @Override
  public void close() {}
}
