package io.tezoperator.shuffle;

import java.io.IOException;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.library.api.KeyValuesWriter;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.output.OrderedPartitionedKVOutput;

/** Tez's ordered output with our sorter, which makes all of the events itself. */
public final class NativeOrderedOutput extends OrderedPartitionedKVOutput {
  private boolean isStarted;

  public NativeOrderedOutput(OutputContext context, int partitions) {
    super(context, partitions);
  }

  @Override
  public synchronized void start() throws IOException {
    if (isStarted) {
      return;
    }
    memoryUpdateCallbackHandler.validateUpdateReceived();
    if (conf.getBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_PIPELINED_SHUFFLE_ENABLED, false)) {
      conf.setBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_ENABLE_FINAL_MERGE_IN_OUTPUT, false);
    }
    sorter = new Sorter(getContext(), conf, getNumPhysicalOutputs(), memoryUpdateCallbackHandler.getMemoryAssigned());
    isStarted = true;
  }

  @Override
  public synchronized KeyValuesWriter getWriter() {
    if (!isStarted) {
      throw new IllegalStateException("Cannot get writer before starting the Output");
    }
    return new KeyValuesWriter() {
      @Override
      public void write(Object key, Object value) throws IOException {
        sorter.write(key, value);
      }

      @Override
      public void write(Object key, Iterable<Object> values) throws IOException {
        sorter.write(key, values);
      }
    };
  }
}
