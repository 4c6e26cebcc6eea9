package io.tezoperator.mapreduce;

import org.apache.hadoop.io.RawComparator;

/** The job's sort comparator, configured with a JobConf as Hadoop does. Tez would leave one of the old API without. */
public final class JobOrder implements RawComparator<Object> {
  @SuppressWarnings("unchecked") // Hadoop declares it with no type.
  private final RawComparator<Object> order = TaskRun.current().job.getOutputKeyComparator();

  @Override
  public int compare(byte[] one, int start, int length, byte[] other, int otherStart, int otherLength) {
    return order.compare(one, start, length, other, otherStart, otherLength);
  }

  @Override
  public int compare(Object one, Object other) {
    return order.compare(one, other);
  }
}
