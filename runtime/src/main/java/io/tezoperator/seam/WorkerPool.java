package io.tezoperator.seam;

import io.grpc.stub.StreamObserver;
import io.tezoperator.launch.TaskInput;
import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.proto.Exited;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.Load;
import io.tezoperator.proto.Pool;
import io.tezoperator.proto.StartJvm;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.Welcome;
import io.tezoperator.proto.WorkerCommand;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The attached workers and the life of their JVMs. Its lock guards all state in this package. */
public final class WorkerPool {
  private static final Logger LOG = LoggerFactory.getLogger(WorkerPool.class);

  private static final int KEPT_TAILS = 100;
  private static final long FLUSH_MILLIS = 5_000;

  final Pool limits;
  /** Set while the session's queue wants workers back. */
  Integer workerLimit;
  final List<Worker> workers = new ArrayList<>();
  private final Welcome welcome;
  private final WorkerLosses losses;
  private final Runnable onChange;
  private final Consumer<String> onTrouble;
  private final Map<ContainerId, Jvm> containers = new HashMap<>();
  private final List<ContainerStatus> completed = new ArrayList<>();
  private final List<NodeId> lost = new ArrayList<>();
  /** The last lines of the running DAG's JVMs that have ended, the latest last. */
  private final Map<ContainerId, String> tails = new LinkedHashMap<>();
  /** For each JVM that is started ahead of its client's tasks. */
  private TaskInput preparation;
  /** Null unless a JVM is to be started on the next worker that comes. */
  private SpareJvm guess;
  private int workerSerial;
  private long jvmSerial;
  private boolean dagRunning;
  private boolean closed;

  public WorkerPool(Pool limits, Welcome welcome, WorkerLosses losses, Runnable onChange, Consumer<String> onTrouble) {
    this.losses = losses;
    this.limits = limits;
    this.welcome = welcome;
    this.onChange = onChange;
    this.onTrouble = onTrouble;
  }

  /** Call this before any JVM is started ahead. */
  public synchronized void prepareWith(TaskInput input) {
    preparation = input;
  }

  /** Starts this JVM on the first worker, now or as it comes, unless Tez or a standby has had one first. */
  public synchronized void guess(SpareJvm spare) {
    guess = spare;
    workers.stream().findFirst().ifPresent(this::startGuess);
  }

  private void startGuess(Worker worker) {
    if (guess != null && jvms().findAny().isEmpty() && !worker.draining) {
      Jvm jvm = reserve(worker, guess.memoryMb());
      start(jvm, guess.launch());
      prepare(jvm);
    }
    guess = null;
  }

  /** The JVM is null unless the worker is a standby's and has one. That becomes a spare. */
  synchronized Worker attach(Hello hello, StreamObserver<WorkerCommand> commands, SpareJvm running) {
    Worker worker = new Worker(hello, workerSerial++, limits.getMemoryMb(), commands);
    if (closed) {
      worker.dismiss();
      return worker;
    }
    LOG.info("Worker {} attached from {} on node {}", hello.getPod(), hello.getAddress(), hello.getNode());
    worker.send(WorkerCommand.newBuilder().setWelcome(welcome));
    workers.add(worker);
    losses.replaced(hello.getPod());
    if (running != null) {
      Jvm jvm = new Jvm(SpareJvm.NUMBER, worker, running.memoryMb());
      jvm.launch = running.launch();
      worker.jvms.put(jvm.number, jvm);
      prepare(jvm);
    }
    startGuess(worker);
    changed();
    return worker;
  }

  /** PREEMPTED, because any other status would cost each of its tasks an attempt. */
  synchronized void detach(Worker worker) {
    if (!workers.remove(worker)) {
      return;
    }
    String message =
        "worker " + worker.hello.getPod() + (worker.draining ? " was given back to the queue" : " was lost");
    LOG.info("Worker {} detached", worker.hello.getPod());
    losses.lost(worker.hello.getPod(),
        worker.jvms.values().stream().map(jvm -> jvm.container).filter(Objects::nonNull).toList());
    List.copyOf(worker.jvms.values()).forEach(jvm -> forget(jvm, ContainerExitStatus.PREEMPTED, message));
    if (worker.holdsData) {
      lost.add(worker.node);
      onTrouble.accept(message);
    }
    changed();
  }

  synchronized void exited(Worker worker, Exited exit) {
    Jvm jvm = worker.jvms.get(exit.getJvm());
    if (jvm == null) {
      return;
    }
    if (!jvm.isStopping() && exit.getCode() != 0) {
      onTrouble.accept("a task JVM on " + worker.hello.getPod() + " ended: " + exit.getDiagnostics());
    }
    tails.put(jvm.container, exit.getLogTail());
    if (tails.size() > KEPT_TAILS) {
      tails.remove(tails.keySet().iterator().next());
    }
    forget(jvm, jvm.isStopping() ? jvm.stopStatus : exit.getCode(), exit.getDiagnostics());
    changed();
  }

  Jvm reserve(Worker worker, int memoryMb) {
    Jvm jvm = new Jvm(++jvmSerial, worker, memoryMb);
    worker.jvms.put(jvm.number, jvm);
    return jvm;
  }

  void grant(Jvm jvm, ContainerId container) {
    jvm.container = container;
    jvm.worker.holdsData |= dagRunning;
    containers.put(container, jvm);
  }

  void start(Jvm jvm, TaskLaunch launch) {
    jvm.launch = launch;
    jvm.worker.send(WorkerCommand.newBuilder().setStart(StartJvm.newBuilder()
        .setJvm(jvm.number).setScript(launch.script()).addAllFiles(launch.files()).setMemoryMb(jvm.memoryMb)));
  }

  private void prepare(Jvm jvm) {
    jvm.preparation = preparation;
    jvm.worker.send(WorkerCommand.newBuilder().setPrepare(preparation.toJvm(jvm.number)));
  }

  /** A container that is no longer held went with its worker, and Tez is about to hear so. */
  synchronized void launch(ContainerId container, TaskLaunch launch, TaskAssignment assignment) {
    Jvm jvm = containers.get(container);
    if (jvm == null || jvm.isStopping()) {
      return;
    }
    if (jvm.launch != null && !jvm.fits(launch)) {
      LOG.info("A JVM that was started ahead has other options, variables or jars than the tasks need");
      Jvm unfit = jvm;
      jvm = reserve(unfit.worker, unfit.memoryMb);
      grant(jvm, container);
      unfit.container = null;
      unfit.memoryMb = 0;
      stop(unfit, ContainerExitStatus.ABORTED);
    }
    if (jvm.launch == null) {
      start(jvm, launch);
    }
    TaskInput input = new TaskInput(assignment, jvm.preparation == null ? List.of() : jvm.preparation.lacks(launch));
    jvm.worker.send(WorkerCommand.newBuilder().setAssign(input.toJvm(jvm.number)));
  }

  synchronized void stop(ContainerId container, int status) {
    Jvm jvm = containers.get(container);
    if (jvm != null) {
      stop(jvm, status);
    }
  }

  void stop(Jvm jvm, int status) {
    if (jvm.launch == null) {
      forget(jvm, status, "stopped before it started");
    } else if (!jvm.isStopping()) {
      jvm.stopStatus = status;
      jvm.worker.send(WorkerCommand.newBuilder().setStop(jvm.number));
    }
  }

  private void forget(Jvm jvm, int status, String diagnostics) {
    jvm.worker.jvms.remove(jvm.number);
    if (jvm.container != null) {
      containers.remove(jvm.container);
      completed.add(ContainerStatus.newInstance(jvm.container, ContainerState.COMPLETE, diagnostics, status));
    }
    notifyAll();
  }

  List<ContainerStatus> takeCompleted() {
    return drain(completed);
  }

  List<NodeId> takeLost() {
    return drain(lost);
  }

  private static <T> List<T> drain(List<T> from) {
    List<T> all = new ArrayList<>(from);
    from.clear();
    return all;
  }

  Stream<Jvm> jvms() {
    return workers.stream().flatMap(worker -> worker.jvms.values().stream());
  }

  /** Any warm JVM may get a task without a word to us, so its worker counts as holding data. */
  public synchronized void dagStarted() {
    dagRunning = true;
    containers.values().forEach(jvm -> jvm.worker.holdsData = true);
    notifyAll();
  }

  /** Stops the JVMs that Tez holds, or only waits for those already stopping. Returns once they have gone. */
  public synchronized void settle(boolean stopAll) throws InterruptedException {
    if (stopAll) {
      List.copyOf(containers.values()).forEach(jvm -> stop(jvm, ContainerExitStatus.KILLED_BY_APPMASTER));
    }
    while (jvms().anyMatch(Jvm::isStopping)) {
      wait();
    }
  }

  /** Of a JVM whose task has failed, which Tez would stop in any case. Empty if they are not known. */
  public synchronized String lastLines(ContainerId container) throws InterruptedException {
    stop(container, ContainerExitStatus.KILLED_BY_APPMASTER);
    while (containers.containsKey(container)) {
      wait();
    }
    return container == null ? "" : tails.getOrDefault(container, "");
  }

  synchronized void measured(Worker worker, Load load) {
    worker.load = load;
  }

  synchronized void flushed(Worker worker) {
    worker.unflushed = false;
    notifyAll();
  }

  /** If logs are kept, returns once the workers have sent the last of them. */
  public synchronized void dagEnded(int number) throws InterruptedException {
    dagRunning = false;
    tails.clear();
    losses.dagEnded();
    for (Worker worker : workers) {
      worker.unflushed = welcome.getKeepsLogs();
      worker.send(WorkerCommand.newBuilder().setDagEnded(number));
      if (worker.holdsData) {
        worker.holdsData = false;
        worker.lastUsedMillis = System.currentTimeMillis();
      }
    }
    long end = System.currentTimeMillis() + FLUSH_MILLIS;
    while (workers.stream().anyMatch(worker -> worker.unflushed) && System.currentTimeMillis() < end) {
      wait(FLUSH_MILLIS);
    }
  }

  /** Those that may be given new JVMs. */
  List<Worker> open() {
    return workers.stream().filter(worker -> !worker.draining).toList();
  }

  /** Picks the workers above the limit, those with least to lose first, and sends each away once it has no JVM. */
  void drain() {
    List<Worker> order = new ArrayList<>(workers);
    order.sort(Comparator.comparing((Worker it) -> !it.draining).thenComparing(it -> it.holdsData)
        .thenComparing(it -> it.jvms.size()).thenComparing(it -> -it.node.getPort()));
    int surplus = workerLimit == null ? 0 : workers.size() - workerLimit;
    for (Worker worker : order) {
      boolean drains = surplus-- > 0;
      if (drains && !worker.draining) {
        TaskPort.announce();
      }
      worker.draining = drains;
      if (drains) {
        worker.jvms.values().stream().filter(Jvm::isSpare).toList()
            .forEach(it -> stop(it, ContainerExitStatus.ABORTED));
      }
      if (drains && worker.jvms.isEmpty()) {
        worker.dismiss();
        detach(worker);
      }
    }
  }

  /** Stops a JVM that has no task, if its worker is draining. Returns whether it is. */
  synchronized boolean drains(ContainerId container) {
    Jvm jvm = containers.get(container);
    if (jvm != null && jvm.worker.draining) {
      stop(jvm, ContainerExitStatus.PREEMPTED);
    }
    return jvm != null && (jvm.worker.draining || jvm.isStopping());
  }

  boolean isDagRunning() {
    return dagRunning;
  }

  void retireIdle(long now) {
    for (Worker worker : List.copyOf(workers)) {
      boolean unused = !worker.holdsData && worker.jvms.values().stream().allMatch(Jvm::isUnusedGuess);
      if (unused && workers.size() > limits.getMin() && now - worker.lastUsedMillis >= limits.getIdleTimeoutMillis()) {
        worker.dismiss();
        detach(worker);
      }
    }
  }

  /** Sends every worker away, now and from now on. Each ends its tasks and exits. */
  public synchronized void close() {
    closed = true;
    for (Worker worker : List.copyOf(workers)) {
      worker.holdsData = false;
      worker.dismiss();
      detach(worker);
    }
  }

  /** The addresses of the workers that a location hint names, by address, pod or Kubernetes node. */
  synchronized List<String> addressesAt(Collection<String> hosts) {
    return workers.stream().map(worker -> worker.hello)
        .filter(at -> hosts.contains(at.getAddress()) || hosts.contains(at.getPod()) || hosts.contains(at.getNode()))
        .map(Hello::getAddress).toList();
  }

  /** Empty if that container has gone. */
  synchronized String[] addressOf(ContainerId container) {
    return Stream.ofNullable(containers.get(container)).map(jvm -> jvm.worker.hello.getAddress())
        .toArray(String[]::new);
  }

  void changed() {
    onChange.run();
    notifyAll();
  }
}
