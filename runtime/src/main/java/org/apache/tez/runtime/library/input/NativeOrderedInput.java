package org.apache.tez.runtime.library.input;

import io.tezoperator.shuffle.Groups;
import io.tezoperator.shuffle.MergedRecords;
import java.io.IOException;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.library.common.shuffle.orderedgrouped.NativeMergeManager;
import org.apache.tez.runtime.library.common.shuffle.orderedgrouped.Shuffle;

/**
 * Tez's ordered input with our merge. Tez's own fetchers stay, and with them all that happens when a fetch fails. It is
 * in Tez's package because `createShuffle` is visible only there.
 */
public final class NativeOrderedInput extends OrderedGroupedInputLegacy {
  public NativeOrderedInput(InputContext context, int inputs) {
    super(context, inputs);
  }

  @Override
  Shuffle createShuffle() throws IOException {
    Shuffle stock = super.createShuffle();
    NativeMergeManager.install(stock, conf, getContext(), memoryUpdateCallbackHandler.getMemoryAssigned());
    return stock;
  }

  @Override
  protected synchronized void createValuesIterator() throws IOException {
    vIter = new Groups<>((MergedRecords) rawIter, conf, getContext().getCounters());
  }
}
