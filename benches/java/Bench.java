import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.tez.client.TezAppMasterStatus;
import org.apache.tez.client.TezClient;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.ProcessorDescriptor;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.Vertex;
import org.apache.tez.dag.api.client.DAGClient;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.runtime.library.processor.SleepProcessor;

/** A stock client that times sessions on whatever its site files describe, and prints a line for each sample. */
public final class Bench {
  private static final boolean QUICK = System.getenv("BENCH_QUICK") != null;
  private static final int SESSIONS = QUICK ? 2 : 5;
  private static final int REPEATS = QUICK ? 1 : 3;
  private static final long POLL_MILLIS = 10;
  private static final Pattern OF_SESSION =
      Pattern.compile("DAGAppMaster|TezChild|io\\.tezoperator\\.|tez-operator\0worker");

  private final TezConfiguration conf = new TezConfiguration();
  private final Set<ProcessHandle> others = ProcessHandle.allProcesses().collect(Collectors.toSet());
  private int serial;

  public static void main(String[] arguments) throws Exception {
    Bench bench = new Bench();
    // This changes how the client looks, not how the cluster works.
    bench.conf.setLong(TezConfiguration.TEZ_DAG_STATUS_POLLINTERVAL_MS, POLL_MILLIS);
    if (arguments.length > 0) {
      bench.startsAlone();
      System.exit(0);
    }
    // The first session pays for the client's own classes, and for the node's copy of Tez.
    for (int i = 0; i <= SESSIONS; i++) {
      // A kubelet looks at its pods once a second. Equal pauses would have every start meet that at the same moment.
      Thread.sleep(i * 1000L / SESSIONS);
      bench.latencies(i == 0 ? "first-" : "");
    }
    bench.throughput();
    System.exit(0);
  }

  private void latencies(String prefix) throws Exception {
    long began = System.nanoTime();
    TezClient client = start();
    run(client, sleep(1));
    print(prefix + "cold-client-ms", began);
    for (int i = 0; i < 20; i++) {
      time(prefix + "warm-client-ms", client, sleep(1));
    }
    stop(client, prefix + "stop-ms");
  }

  /** For a template with a standby, whose processes would be taken for the session's. */
  private void startsAlone() throws Exception {
    for (int i = 0; i <= SESSIONS; i++) {
      // A standby is refilled meanwhile.
      Thread.sleep(10_000);
      long began = System.nanoTime();
      TezClient client = start();
      run(client, sleep(1));
      print((i == 0 ? "first-" : "") + "cold-client-ms", began);
      client.stop();
    }
  }

  private void throughput() throws Exception {
    TezClient client = start();
    for (int i = 0; i <= REPEATS; i++) {
      time((i == 0 ? "first-" : "") + "200-tasks-ms", client, sleep(200));
    }
    // Time for the compilers to come to rest, and less than Tez on YARN keeps its containers by default.
    Thread.sleep(2_000);
    long before = cpuMillis();
    Thread.sleep(2_500);
    System.out.println("idle-session-cpu-percent " + Math.max(0, cpuMillis() - before) / 25.0);
    stop(client, "last-stop-ms");
  }

  /** waitTillReady would look only twice a second. */
  private TezClient start() throws Exception {
    TezClient client = TezClient.create("bench", new TezConfiguration(conf), true);
    client.start();
    for (TezAppMasterStatus status; (status = client.getAppMasterStatus()) != TezAppMasterStatus.READY;) {
      require(status != TezAppMasterStatus.SHUTDOWN, "the session did not start");
      Thread.sleep(POLL_MILLIS);
    }
    return client;
  }

  private void stop(TezClient client, String measure) throws Exception {
    List<ProcessHandle> running = processes();
    require(running.size() >= 2, "the session's processes were not found");
    long began = System.nanoTime();
    client.stop();
    while (running.stream().anyMatch(process -> !commandOf(process).isEmpty())) {
      Thread.sleep(POLL_MILLIS);
    }
    print(measure, began);
    // So that clearing up does not count against the next session.
    Thread.sleep(3_000);
  }

  private List<ProcessHandle> processes() {
    return ProcessHandle.allProcesses().filter(it -> !others.contains(it) && OF_SESSION.matcher(commandOf(it)).find())
        .toList();
  }

  private long cpuMillis() {
    return processes().stream().flatMap(it -> it.info().totalCpuDuration().stream()).mapToLong(it -> it.toMillis())
        .sum();
  }

  /** Empty once it has ended. */
  private static String commandOf(ProcessHandle process) {
    try {
      return new String(Files.readAllBytes(Path.of("/proc", "" + process.pid(), "cmdline")));
    } catch (IOException e) {
      return "";
    }
  }

  private DAG sleep(int tasks) {
    ProcessorDescriptor processor = ProcessorDescriptor.create(SleepProcessor.class.getName())
        .setUserPayload(new SleepProcessor.SleepProcessorConfig(0).toUserPayload());
    return DAG.create("sleep-" + serial++).addVertex(Vertex.create("Sleep", processor, tasks));
  }

  private static void time(String measure, TezClient client, DAG dag) throws Exception {
    long began = System.nanoTime();
    run(client, dag);
    print(measure, began);
  }

  /** With a timeout, the master answers the moment that the DAG ends. */
  static DAGStatus run(TezClient client, DAG dag) throws Exception {
    try (DAGClient handle = client.submitDAG(dag)) {
      DAGStatus status;
      do {
        status = handle.getDAGStatus(null, 10_000);
      } while (!status.isCompleted());
      require(status.getState() == DAGStatus.State.SUCCEEDED
          && status.getDAGProgress().getSucceededTaskCount() == status.getDAGProgress().getTotalTaskCount(),
              "" + status);
      return status;
    }
  }

  private static void print(String measure, long began) {
    System.out.println(measure + " " + (System.nanoTime() - began) / 1e6);
  }

  static void require(boolean holds, String fault) {
    if (!holds) {
      throw new IllegalStateException(fault);
    }
  }
}
