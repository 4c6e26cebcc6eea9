package io.tezoperator.seam;

import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.proto.Demand;
import io.tezoperator.proto.Snapshot;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.SchedulerResourceTypes;
import org.apache.hadoop.yarn.util.Records;

/** What Tez's scheduler asks of a ResourceManager, answered from the worker pool and under its lock. */
public final class Allocator {
  /** Time for Tez to match an idle JVM before it is taken to be of no use. */
  private static final long MATCH_MILLIS = 200;
  /** After this long without a new container, workers that have not come no longer count as headroom. */
  private static final long PATIENCE_MILLIS = 10_000;
  private static final long IDLE_HEARTBEAT_MILLIS = 500;

  private final WorkerPool pool;
  private final ApplicationAttemptId attempt;
  private final Predicate<ContainerId> isIdle;
  /** By priority, most urgent first. Tez gives each vertex priorities of its own, so each has one size. */
  private final Map<Integer, ResourceRequest> asks = new TreeMap<>();
  private final Map<Integer, Set<String>> hints = new HashMap<>();
  private final byte[] clientKey = new byte[32];
  private final Pacing pacing;
  private long containerSerial = 1;
  private List<Demand> demand = List.of();
  private long unmetSince;
  private long starvedSince;
  private Spares spares = new Spares(0, 0, null);

  private record Spares(int count, int memoryMb, TaskLaunch launch) {}

  public Allocator(WorkerPool pool, ApplicationAttemptId attempt, Predicate<ContainerId> isIdle) {
    this.pool = pool;
    this.attempt = attempt;
    this.isIdle = isIdle;
    this.pacing = new Pacing(pool.limits.getCores());
    new SecureRandom().nextBytes(clientKey);
  }

  /** Tez checks clients' tokens against this. */
  public byte[] clientKey() {
    return clientKey.clone();
  }

  WorkerPool pool() {
    return pool;
  }

  /** Starts JVMs ahead as workers come, until Tez first asks for a container. */
  public void prewarm(int count, int memoryMb, TaskLaunch launch) {
    synchronized (pool) {
      spares = new Spares(count, memoryMb, launch);
      pool.notifyAll();
    }
  }

  /** Null lifts the limit. */
  public void limitWorkers(Integer most) {
    synchronized (pool) {
      pool.workerLimit = most;
      pool.drain();
      pool.changed();
    }
  }

  public void describe(Snapshot.Builder snapshot) {
    synchronized (pool) {
      Optional.ofNullable(pool.workerLimit).ifPresent(snapshot::setWorkerLimit);
      pool.workers.forEach(worker -> snapshot.addWorkers(worker.hello.getPod()));
      // Not the last heartbeat's, which knows nothing of a worker that has come since.
      snapshot.addAllDemand(unmetDemand());
      if (starvedSince != 0 && pool.workers.isEmpty()) {
        snapshot.setStarvedSinceMillis(starvedSince);
      }
    }
  }

  public RegisterApplicationMasterResponse registerApplicationMaster(RegisterApplicationMasterRequest request) {
    RegisterApplicationMasterResponse response = RegisterApplicationMasterResponse.newInstance(
        Resource.newInstance(1, 1), Resource.newInstance(pool.limits.getMemoryMb(), Integer.MAX_VALUE), Map.of(),
        ByteBuffer.wrap(clientKey), List.of(), "default", List.of());
    response.setSchedulerResourceTypes(EnumSet.of(SchedulerResourceTypes.MEMORY));
    return response;
  }

  public FinishApplicationMasterResponse finishApplicationMaster(FinishApplicationMasterRequest request) {
    return FinishApplicationMasterResponse.newInstance(true);
  }

  public AllocateResponse allocate(AllocateRequest request) throws InterruptedException {
    synchronized (pool) {
      request.getAskList().forEach(this::note);
      request.getReleaseList().forEach(container -> pool.stop(container, ContainerExitStatus.ABORTED));
      // Tez takes the first headroom for the total, so that answer must not wait.
      if (!pool.isDagRunning() && asks.isEmpty() && request.getResponseId() > 0) {
        pool.wait(IDLE_HEARTBEAT_MILLIS);
      }
      long now = System.currentTimeMillis();
      pool.drain();
      List<Container> granted = grant();
      boolean holdsBack = asks.values().stream().limit(1)
          .anyMatch(ask -> Placement.room(pool.open(), memoryOf(ask), Set.of()).isPresent());
      pacing.update(pool.open(), holdsBack, !granted.isEmpty() || !request.getAskList().isEmpty(), now);
      makeRoom(now);
      startSpares();
      updateDemand(now, !granted.isEmpty());
      if (asks.isEmpty()) {
        pool.retireIdle(now);
      }
      List<NMToken> tokens = granted.stream()
          .map(container -> NMToken.newInstance(container.getNodeId(), container.getContainerToken())).toList();
      List<NodeReport> lost = pool.takeLost().stream().map(Allocator::unusable).toList();
      return AllocateResponse.newInstance(request.getResponseId() + 1, pool.takeCompleted(), granted, lost,
          headroom(now), null, pool.workers.size(), null, tokens);
    }
  }

  /** An ask is the whole number still wanted at its priority, not a change. */
  private void note(ResourceRequest ask) {
    int priority = ask.getPriority().getPriority();
    if (!ask.getResourceName().equals(ResourceRequest.ANY)) {
      Set<String> hosts = hints.computeIfAbsent(priority, unused -> new HashSet<>());
      hosts.remove(ask.getResourceName());
      if (ask.getNumContainers() > 0) {
        hosts.add(ask.getResourceName());
      }
    } else if (ask.getNumContainers() > 0) {
      asks.put(priority, ask);
      spares = new Spares(0, 0, null);
    } else if (asks.containsKey(priority) && memoryOf(asks.get(priority)) == memoryOf(ask)) {
      // Between two DAGs, one heartbeat can hold the end of an old size and the start of a new one.
      asks.remove(priority);
    }
  }

  private static int memoryOf(ResourceRequest ask) {
    return (int) ask.getCapability().getMemorySize();
  }

  /** Strictly by priority, so that small tasks cannot starve a large, more urgent one. */
  private List<Container> grant() {
    List<Container> granted = new ArrayList<>();
    for (int priority : List.copyOf(asks.keySet())) {
      ResourceRequest ask = asks.get(priority);
      int memoryMb = memoryOf(ask);
      // Pacing would take an idle JVM of the wrong size for one whose task waits.
      pool.jvms().filter(jvm -> jvm.isUnusedGuess() && jvm.memoryMb != memoryMb).toList()
          .forEach(jvm -> pool.stop(jvm, ContainerExitStatus.ABORTED));
      while (ask.getNumContainers() > 0) {
        Set<String> hinted = hints.getOrDefault(priority, Set.of());
        // A task that names its worker is not sent to another for the sake of pacing.
        List<Worker> fed = pool.open().stream()
            .filter(worker -> pacing.allows(worker) || hinted.contains(worker.node.getHost())).toList();
        Optional<Jvm> jvm = Placement.spare(pool.open(), memoryMb)
            .or(() -> Placement.room(fed, memoryMb, hinted).map(worker -> pool.reserve(worker, memoryMb)));
        if (jvm.isEmpty()) {
          return granted;
        }
        granted.add(containerFor(jvm.get(), ask));
        ask.setNumContainers(ask.getNumContainers() - 1);
      }
      asks.remove(priority);
    }
    return granted;
  }

  /** Tez never looks inside the token, and a start request has no other place for the container's id. */
  private Container containerFor(Jvm jvm, ResourceRequest ask) {
    ContainerId id = ContainerId.newContainerId(attempt, ++containerSerial);
    NodeId node = jvm.worker.node;
    pool.grant(jvm, id);
    Token token = Token.newInstance(id.toString().getBytes(StandardCharsets.UTF_8), "id", new byte[0], node.toString());
    return Container.newInstance(id, node, node.toString(), ask.getCapability(), ask.getPriority(), token);
  }

  /** Tez looks at an idle JVM that it could not match only when its timer ends, which would stall the DAG. */
  private void makeRoom(long now) {
    pool.jvms().forEach(jvm -> {
      boolean inTheWay = !asks.isEmpty() && jvm.container != null && isIdle.test(jvm.container);
      jvm.inTheWaySince = since(inTheWay, jvm.inTheWaySince, now);
    });
    asks.values().stream().findFirst()
        .filter(ask -> Placement.soonFitting(pool.open(), memoryOf(ask)) < ask.getNumContainers())
        .flatMap(ask -> Placement.victim(pool.open(), memoryOf(ask),
            jvm -> jvm.isSpare() || (jvm.inTheWaySince != 0 && now - jvm.inTheWaySince >= MATCH_MILLIS)))
        .ifPresent(jvm -> pool.stop(jvm, ContainerExitStatus.PREEMPTED));
  }

  private void startSpares() {
    while (spares.count() > 0) {
      Optional<Worker> worker = Placement.room(pool.open(), spares.memoryMb(), Set.of());
      if (worker.isEmpty()) {
        return;
      }
      pool.start(pool.reserve(worker.get(), spares.memoryMb()), spares.launch());
      spares = new Spares(spares.count() - 1, spares.memoryMb(), spares.launch());
    }
  }

  private List<Demand> unmetDemand() {
    List<Demand> unmet = new ArrayList<>();
    for (ResourceRequest ask : asks.values()) {
      int count = ask.getNumContainers() - (unmet.isEmpty() ? Placement.soonFitting(pool.open(), memoryOf(ask)) : 0);
      unmet.add(demandFor(memoryOf(ask), count));
    }
    if (spares.count() > 0) {
      unmet.add(demandFor(spares.memoryMb(), spares.count() - Placement.soonFitting(pool.open(), spares.memoryMb())));
    }
    unmet.removeIf(entry -> entry.getCount() <= 0);
    return unmet;
  }

  private void updateDemand(long now, boolean progressed) {
    List<Demand> unmet = unmetDemand();
    unmetSince = since(!asks.isEmpty(), progressed ? 0 : unmetSince, now);
    long starved = since(!asks.isEmpty() && pool.workers.isEmpty(), starvedSince, now);
    if (!unmet.equals(demand) || starved != starvedSince) {
      demand = unmet;
      starvedSince = starved;
      pool.changed();
    }
  }

  /** Since when something has held without a break. It is 0, before and after, while it does not hold. */
  private static long since(boolean holds, long before, long now) {
    if (!holds) {
      return 0;
    }
    return before == 0 ? now : before;
  }

  /** Capped at what the missing workers could hold, so that a long backlog does not report every finished task. */
  private Demand demandFor(int memoryMb, int count) {
    long possible = (long) (pool.limits.getMax() - pool.workers.size()) * (pool.limits.getMemoryMb() / memoryMb);
    return Demand.newBuilder().setMemoryMb(memoryMb).setCount((int) Math.min(count, possible)).build();
  }

  /** Tez preempts blocked tasks only when an ask does not fit the headroom, so it must be one that can be had. */
  private Resource headroom(long now) {
    long absent = Math.max(0, pool.limits.getMax() - pool.workers.size());
    long memoryMb = unmetSince != 0 && now - unmetSince > PATIENCE_MILLIS
        ? pool.workers.stream().mapToInt(Worker::freeMb).max().orElse(0)
        : absent * pool.limits.getMemoryMb() + pool.workers.stream().mapToLong(Worker::freeMb).sum();
    return Resource.newInstance(memoryMb, (int) (memoryMb * pool.limits.getCores() / pool.limits.getMemoryMb()));
  }

  private static NodeReport unusable(NodeId node) {
    NodeReport report = Records.newRecord(NodeReport.class);
    report.setNodeId(node);
    report.setNodeState(NodeState.LOST);
    return report;
  }
}
