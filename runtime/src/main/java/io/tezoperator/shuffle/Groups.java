package io.tezoperator.shuffle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.serializer.Deserializer;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.tez.common.counters.TaskCounter;
import org.apache.tez.common.counters.TezCounter;
import org.apache.tez.common.counters.TezCounters;
import org.apache.tez.runtime.library.common.ConfigUtils;
import org.apache.tez.runtime.library.common.ValuesIterator;

/** Tez's reader of a key's values, without the comparisons that the merge has made already. */
public final class Groups<K, V> extends ValuesIterator<K, V> {
  private final MergedRecords records;
  private final Deserializer<K> keys;
  private final Deserializer<V> values;
  private final TezCounter groupCounter;
  private final TezCounter recordCounter;
  private K key;
  /** As in Tez, a key stays as it is until the one after the next is read. */
  private K previousKey;
  private V value;
  private long group;
  private boolean isAtUnreadValue;

  public Groups(MergedRecords records, Configuration conf, TezCounters counters) throws IOException {
    super(records, null, ConfigUtils.getIntermediateInputKeyClass(conf),
        ConfigUtils.getIntermediateInputValueClass(conf), conf, null, null);
    requireSameOrder(conf);
    this.records = records;
    SerializationFactory serializations = new SerializationFactory(conf);
    keys = serializations.getDeserializer(ConfigUtils.getIntermediateInputKeyClass(conf));
    values = serializations.getDeserializer(ConfigUtils.getIntermediateInputValueClass(conf));
    keys.open(records.getKey());
    values.open(records.getValue());
    groupCounter = counters.findCounter(TaskCounter.REDUCE_INPUT_GROUPS);
    recordCounter = counters.findCounter(TaskCounter.REDUCE_INPUT_RECORDS);
  }

  /** An input starts before its processor runs, and Tez would go by a comparator that is registered only then. */
  private static void requireSameOrder(Configuration conf) throws IOException {
    try {
      Format.requireKnownComparator(conf);
    } catch (Format.Unknown e) {
      throw new IOException(e.getMessage() + " since the merge began. Register it in the processor's `initialize`, or "
          + "set " + Format.SWITCH + " to false.", e);
    }
  }

  @Override
  public boolean moveToNext() throws IOException {
    boolean hasEnded = group < 0;
    while (records.next()) {
      if (!records.isSameKey()) {
        records.getKey();
        K next = keys.deserialize(previousKey);
        previousKey = key;
        key = next;
        group++;
        isAtUnreadValue = true;
        groupCounter.increment(1);
        return true;
      }
    }
    if (hasEnded) {
      throw new IOException("Please check if you are invoking moveToNext() even after it returned false.");
    }
    group = -1;
    isAtUnreadValue = false;
    return false;
  }

  @Override
  public K getKey() {
    return key;
  }

  @Override
  public Iterable<V> getValues() {
    return () -> new Iterator<V>() {
      private final long ownGroup = group;

      @Override
      public boolean hasNext() {
        try {
          return isAtUnreadValue || records.repeatsKey();
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      }

      @Override
      public V next() {
        if (!hasNext()) {
          throw new NoSuchElementException("iterate past last value");
        }
        if (ownGroup != group) {
          throw new IllegalStateException("these are the values of an earlier key");
        }
        try {
          return readValue();
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      }
    };
  }

  private V readValue() throws IOException {
    if (!isAtUnreadValue) {
      records.next();
    }
    isAtUnreadValue = false;
    records.getValue();
    value = values.deserialize(value);
    recordCounter.increment(1);
    return value;
  }
}
