package io.tezoperator.client;

import java.util.Arrays;
import java.util.function.BiConsumer;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.JobCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.tez.common.counters.CounterGroup;
import org.apache.tez.common.counters.TezCounter;
import org.apache.tez.common.counters.TezCounters;
import org.apache.tez.dag.api.client.Progress;
import org.apache.tez.dag.api.client.VertexStatus;

/** Tez's counters under the names that MapReduce programs look for. */
final class JobCounters {
  private static final String OF_TEZ = "org.apache.tez.common.counters.";

  private JobCounters() {}

  /** The program's own counters, and those that mean the same in maps and reduces. */
  static Counters common(TezCounters ofDag) {
    Counters counters = new Counters();
    for (CounterGroup group : ofDag) {
      for (TezCounter counter : group) {
        String name = counter.getName();
        if (group.getName().equals(OF_TEZ + "TaskCounter")) {
          if (Arrays.stream(TaskCounter.values()).anyMatch(known -> known.name().equals(name))) {
            counters.findCounter(TaskCounter.valueOf(name)).increment(counter.getValue());
          }
        } else if (group.getName().equals(OF_TEZ + "FileSystemCounter")) {
          String[] schemeAndName = name.split("_", 2);
          if (Arrays.stream(FileSystemCounter.values()).anyMatch(known -> known.name().equals(schemeAndName[1]))) {
            counters.findCounter(schemeAndName[0], FileSystemCounter.valueOf(schemeAndName[1]))
                .increment(counter.getValue());
          }
        } else if (!group.getName().startsWith("org.apache.tez.")) {
          counters.findCounter(group.getName(), name).increment(counter.getValue());
        }
      }
    }
    return counters;
  }

  static void addPhase(Counters counters, boolean isMap, VertexStatus vertex) {
    CounterGroup ofTez = vertex.getVertexCounters().getGroup(OF_TEZ + "TaskCounter");
    BiConsumer<String, TaskCounter> copy =
        (from, to) -> counters.findCounter(to).increment(ofTez.findCounter(from).getValue());
    if (isMap) {
      copy.accept("INPUT_RECORDS_PROCESSED", TaskCounter.MAP_INPUT_RECORDS);
      copy.accept("OUTPUT_RECORDS", TaskCounter.MAP_OUTPUT_RECORDS);
      copy.accept("OUTPUT_BYTES", TaskCounter.MAP_OUTPUT_BYTES);
      copy.accept("OUTPUT_BYTES_PHYSICAL", TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES);
    } else {
      copy.accept("OUTPUT_RECORDS", TaskCounter.REDUCE_OUTPUT_RECORDS);
      copy.accept("SHUFFLE_BYTES", TaskCounter.REDUCE_SHUFFLE_BYTES);
      copy.accept("NUM_SHUFFLED_INPUTS", TaskCounter.SHUFFLED_MAPS);
    }
    Progress tasks = vertex.getProgress();
    int failed = tasks.getFailedTaskAttemptCount();
    int killed = tasks.getKilledTaskAttemptCount();
    counters.findCounter(isMap ? JobCounter.NUM_FAILED_MAPS : JobCounter.NUM_FAILED_REDUCES).increment(failed);
    counters.findCounter(isMap ? JobCounter.NUM_KILLED_MAPS : JobCounter.NUM_KILLED_REDUCES).increment(killed);
    counters.findCounter(isMap ? JobCounter.TOTAL_LAUNCHED_MAPS : JobCounter.TOTAL_LAUNCHED_REDUCES)
        .increment(tasks.getSucceededTaskCount() + tasks.getRunningTaskCount() + failed + killed);
  }
}
