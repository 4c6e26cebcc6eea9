package io.tezoperator.shuffle;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.runtime.common.resources.InitialMemoryRequestContext;
import org.apache.tez.runtime.library.resources.WeightedScalingMemoryDistributor;

/** Tez weighs a request for memory by the name of the class that makes it. This gives ours the weights of Tez's. */
public final class MemoryShares extends WeightedScalingMemoryDistributor {
  /** Takes the place of Tez's default, but not of any other choice. */
  public static void install(Configuration settings) {
    String stock = WeightedScalingMemoryDistributor.class.getName();
    if (settings.getTrimmed(TezConfiguration.TEZ_TASK_SCALE_MEMORY_ALLOCATOR_CLASS, stock).equals(stock)) {
      settings.set(TezConfiguration.TEZ_TASK_SCALE_MEMORY_ALLOCATOR_CLASS, MemoryShares.class.getName());
    }
  }

  @Override
  public Iterable<Long> assignMemory(long available, int inputs, int outputs,
      Iterable<InitialMemoryRequestContext> requests) {
    List<InitialMemoryRequestContext> renamed = new ArrayList<>();
    for (InitialMemoryRequestContext request : requests) {
      renamed.add(new InitialMemoryRequestContext(request.getRequestedSize(),
          NativeEdges.stockName(request.getComponentClassName()), request.getComponentType(),
          request.getComponentVertexName()));
    }
    return super.assignMemory(available, inputs, outputs, renamed);
  }
}
