package io.tezoperator.seam;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/** Chooses where a JVM goes and which ones make room for it. Only memory counts, as in YARN's default scheduler. */
final class Placement {
  private Placement() {}

  static Optional<Jvm> spare(List<Worker> workers, int memoryMb) {
    return workers.stream().flatMap(worker -> worker.jvms.values().stream())
        .filter(jvm -> jvm.isSpare() && jvm.memoryMb == memoryMb).findFirst();
  }

  /** A worker that a hint names if one has room, else the emptiest. */
  static Optional<Worker> room(List<Worker> workers, int memoryMb, Set<String> hinted) {
    return workers.stream().filter(worker -> worker.freeMb() >= memoryMb)
        .max(Comparator.comparing((Worker worker) -> hinted.contains(worker.node.getHost()))
            .thenComparing(Worker::freeMb));
  }

  /** How many JVMs of this size fit once those that are stopping have gone. */
  static int soonFitting(List<Worker> workers, int memoryMb) {
    return workers.stream().mapToInt(worker -> worker.soonFreeMb() / memoryMb).sum();
  }

  /** One dispensable JVM on a worker where stopping such JVMs makes room for one more of this size. */
  static Optional<Jvm> victim(List<Worker> workers, int memoryMb, Predicate<Jvm> dispensable) {
    Predicate<Jvm> candidate = jvm -> !jvm.isStopping() && dispensable.test(jvm);
    return workers.stream()
        .filter(worker -> worker.soonFreeMb() % memoryMb + worker.heldMb(candidate) >= memoryMb)
        .flatMap(worker -> worker.jvms.values().stream()).filter(candidate).findFirst();
  }
}
