package io.tezoperator.driver;

import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileStore;
import io.tezoperator.kerberos.CallersTicket;
import io.tezoperator.logs.LogArchive;
import io.tezoperator.proto.DriverConfig;
import io.tezoperator.settings.JavaOptions;
import io.tezoperator.settings.LeftOut;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.submit.DriverFiles;
import io.tezoperator.tokens.KerberosFailure;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;

/**
 * Prepares a driver's folder, runs the program in a JVM of its own, and reports how that ended.
 * Arguments: the folder with driver.pb, a scratch folder, and any default options for that JVM.
 */
public final class DriverMain {
  /** Half of the pod's grace period. */
  private static final long TIME_TO_EXIT_SECONDS = 5;
  private static final long DELIVERY_PAUSE_MILLIS = 2_000;

  private volatile DriverConfig config;
  private final Path scratch;
  private final Report report = new Report();
  private final Object starting = new Object();
  private volatile DriverSettings settings;
  private volatile LogArchive archive;
  private volatile Process program;
  private volatile boolean stopping;

  private DriverMain(DriverConfig config, Path scratch) {
    this.config = config;
    this.scratch = scratch;
  }

  public static void main(String[] arguments) throws IOException {
    DriverConfig config = DriverConfig.parseFrom(Files.readAllBytes(Path.of(arguments[0], "driver.pb")));
    DriverMain launcher = new DriverMain(config, Path.of(arguments[1]));
    launcher.watch();
    try {
      launcher.run(List.of(arguments).subList(2, arguments.length));
    } catch (Refusal e) {
      launcher.report.refuse(e.reason(), e.getMessage());
    } catch (KerberosFailure e) {
      launcher.report.fail("KerberosFailed", e.getMessage());
    } catch (IOException | InterruptedException | RuntimeException | Error e) {
      e.printStackTrace();
      launcher.report.fail("LaunchFailed", e.toString());
    }
    launcher.finish();
  }

  /** The deadline holds while the operator is away, too. */
  private void watch() {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop("DriverLost",
        "the outcome of this attempt is unknown, since the driver pod was deleted or evicted")));
    if (config.getRun().hasDeadlineMillis()) {
      CompletableFuture.delayedExecutor(config.getRun().getDeadlineMillis(), TimeUnit.MILLISECONDS)
          .execute(() -> stop("DeadlineExceeded", "it did not end within its deadline"));
    }
    if (config.getSession().getLocal()) {
      new Thread(() -> {
        try {
          System.in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException e) {
          e.printStackTrace();
        }
        stop("DriverLost", "its parent has gone");
      }).start();
    }
  }

  private void run(List<String> defaultOptions) throws Refusal, IOException, InterruptedException {
    config = config.toBuilder().setSession(CallersTicket.use(config.getSession(), scratch)).build();
    settings = new DriverSettings(config, scratch);
    Configuration conf = settings.logIn();
    if (!config.getSession().getLogFolder().isEmpty()) {
      org.apache.hadoop.fs.Path folder = new PathGuard(config.getSession()).shared("logDirectory",
          new org.apache.hadoop.fs.Path(config.getSession().getLogFolder(), config.getRun().getKey()), conf);
      archive = LogArchive.install(scratch.resolve("spool"));
      archive.open(folder, conf);
      report.logs(folder.toString());
    }
    Path work = Files.createDirectories(scratch.resolve("work"));
    DriverFiles files = new DriverFiles(config, conf);
    List<String> jars = files.fetch(new FileStore(scratch.resolve("files")), work);
    settings.writeTokens();
    ProcessBuilder builder = new ProcessBuilder(command(defaultOptions, jars)).directory(work.toFile());
    builder.environment().putAll(settings.environment());
    try {
      files.prepare();
    } catch (IOException e) {
      report.fail("PrepareFailed", e.getMessage());
      return;
    }
    synchronized (starting) {
      if (stopping) {
        return;
      }
      program = builder.start();
    }
    program.getOutputStream().close();
    List<Thread> pumps =
        List.of(report.pump(program.getInputStream(), System.out), report.pump(program.getErrorStream(), System.err));
    int code = program.waitFor();
    killAll();
    for (Thread pump : pumps) {
      pump.join(TimeUnit.SECONDS.toMillis(TIME_TO_EXIT_SECONDS));
    }
    report.ended(code, scratch.resolve("error"), config.getCaptureOutput() ? settings.outputFile() : null);
  }

  /** As in Oozie, its own files come before Hadoop's. */
  private List<String> command(List<String> defaultOptions, List<String> jars) throws IOException {
    List<String> classPath = new ArrayList<>(List.of(settings.writeFiles().toString(), "."));
    classPath.addAll(jars);
    classPath.add(System.getProperty("java.class.path"));
    classPath.add(config.getClientClassPath());
    List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(option -> option.matches("(--add-opens=|-Dlog4j\\.|-Djava\\.security\\.krb5\\.).*"))
        .forEach(command::add);
    command.addAll(List.of("-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData"));
    command.addAll(defaultOptions);
    command.addAll(settings.systemProperties());
    command.addAll(JavaOptions.usable("driver.javaOpts", config.getJavaOptsList()));
    LeftOut.notes().forEach(note -> report.note("tez-operator: left out of " + note + "\n", System.err));
    command.addAll(List.of("-cp", String.join(File.pathSeparator, classPath), DriverCall.class.getName(),
        scratch.resolve("error").toString(), config.getMainClass()));
    command.addAll(config.getArgsList());
    return command;
  }

  private void stop(String reason, String message) {
    synchronized (starting) {
      stopping = true;
    }
    report.fail(reason, message);
    try {
      if (program != null) {
        // Process.destroy would close the pipes, and lose what the program's shutdown hooks print.
        program.toHandle().destroy();
        program.waitFor(TIME_TO_EXIT_SECONDS, TimeUnit.SECONDS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    finish();
  }

  private synchronized void finish() {
    killAll();
    try {
      leaveReport();
      if (archive != null) {
        Optional<LogArchive.Shortfall> shortfall = archive.close();
        if (shortfall.isPresent()) {
          report.lostLogs(shortfall.get());
          leaveReport();
        }
      }
      if (program != null) {
        settings.deleteStaging();
      }
    } catch (IOException | InterruptedException | RuntimeException e) {
      e.printStackTrace();
    }
    CallersTicket.stop();
    Runtime.getRuntime().halt(report.hasFailed() ? 1 : 0);
  }

  /**
   * The report goes to the gateway, which keeps it in the DAG's status. The termination log stands in while no operator
   * can be reached, but it is short, so the pod stays for as long as it has outputs that only the gateway can take.
   */
  private void leaveReport() throws IOException, InterruptedException {
    boolean fits = report.write(Path.of(config.getSession().getTerminationLog()), config.getTerminationLogBytes());
    if (config.getSession().getLocal()) {
      return;
    }
    while (!deliver() && !fits) {
      Thread.sleep(DELIVERY_PAUSE_MILLIS);
    }
  }

  /** The client jar knows how to call the gateway. Only a pod has it on its class path. */
  private boolean deliver() {
    try {
      Class.forName("io.tezoperator.client.DriverResults").getMethod("deliver", Map.class, String.class, String.class)
          .invoke(null, config.getSession().getDefaultsMap(), config.getSession().getApplicationId(), report.whole());
      return true;
    } catch (ReflectiveOperationException e) {
      System.err.println("tez-operator: the result has not reached an operator yet: " + e.getCause());
      return false;
    }
  }

  private static void killAll() {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
  }
}
