package org.apache.tez.runtime.library.input;

import io.tezoperator.shuffle.Format;
import io.tezoperator.shuffle.Groups;
import io.tezoperator.shuffle.MergedRecords;
import java.io.IOException;
import java.util.Optional;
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
    Optional<Format> format = Format.inTask(conf, "input from " + getContext().getSourceVertexName());
    if (format.isPresent()) {
      long budget = memoryUpdateCallbackHandler.getMemoryAssigned();
      NativeMergeManager.install(stock, conf, format.get(), getContext(), budget);
    }
    return stock;
  }

  @Override
  protected synchronized void createValuesIterator() throws IOException {
    if (rawIter instanceof MergedRecords records) {
      vIter = new Groups<>(records, conf, getContext().getCounters());
    } else {
      super.createValuesIterator();
    }
  }
}
