package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.Optional;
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
  public synchronized void start() throws Exception {
    if (isStarted) {
      return;
    }
    Optional<Format> format = Format.inTask(conf, "output to " + getContext().getDestinationVertexName());
    if (format.isPresent()) {
      startSorter(format.get());
    } else {
      super.start();
    }
    isStarted = true;
  }

  private void startSorter(Format format) throws IOException {
    memoryUpdateCallbackHandler.validateUpdateReceived();
    if (conf.getBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_PIPELINED_SHUFFLE_ENABLED, false)) {
      conf.setBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_ENABLE_FINAL_MERGE_IN_OUTPUT, false);
    }
    long budget = memoryUpdateCallbackHandler.getMemoryAssigned();
    sorter = new Sorter(getContext(), conf, format, getNumPhysicalOutputs(), budget);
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
