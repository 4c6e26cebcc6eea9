package io.tezoperator.driver;

import io.tezoperator.common.Refusal;
import io.tezoperator.common.Secrets;
import io.tezoperator.files.FileStore;
import io.tezoperator.kerberos.CallersTicket;
import io.tezoperator.logs.LogArchive;
import io.tezoperator.proto.DriverConfig;
import io.tezoperator.settings.LeftOut;
import io.tezoperator.steps.FileOperations;
import io.tezoperator.steps.Lookout;
import io.tezoperator.steps.Mail;
import io.tezoperator.steps.Webhook;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.submit.DriverFiles;
import io.tezoperator.tokens.KerberosFailure;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.input.TeeInputStream;
import org.apache.hadoop.conf.Configuration;

/**
 * Prepares a driver's folder, runs its program in a process of its own, and reports how that ended.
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
    String secret = readSecret();
    FileOperations operations = new FileOperations(config.getFiles().getStepsList(), files.guard(), conf);
    operations.check();
    boolean isLookout = config.getMainClass().equals(Lookout.class.getName());
    boolean hasProgram = !(isLookout || config.hasFiles() || config.hasNotify());
    List<String> command = hasProgram ? new Commands(config, settings, scratch, defaultOptions).of(jars, conf) : null;
    LeftOut.notes().forEach(note -> report.note("tez-operator: left out of " + note + "\n", System.err));
    try {
      files.prepare();
    } catch (IOException e) {
      report.fail("PrepareFailed", e.getMessage());
      return;
    }
    if (hasProgram) {
      runProgram(command, work);
    } else if (isLookout) {
      lookOut(new Lookout(config.getSession().getWorkingDirectory(), conf));
    } else {
      try {
        operations.run();
        notify(secret, conf);
        report.succeed(Map.of());
      } catch (IOException e) {
        report.fail("StepFailed", e.getMessage());
      }
    }
  }

  /** A driver's Secret is a token file, which its login has read. */
  private String readSecret() throws IOException, Refusal {
    if (config.getSecretFile().isEmpty() || !(config.hasSql() || config.hasNotify())) {
      return "";
    }
    if (!Files.exists(Path.of(config.getSecretFile()))) {
      throw new Refusal("InvalidSetting", "a local run needs the step's Secret among its files");
    }
    String secret = Files.readString(Path.of(config.getSecretFile()));
    Secrets.hide(secret);
    return secret;
  }

  private void notify(String secret, Configuration conf) throws IOException, InterruptedException, Refusal {
    if (config.getNotify().getToCount() > 0) {
      Mail.send(config.getNotify(), conf);
    } else if (config.hasNotify()) {
      Webhook.post(secret + config.getNotify().getUrl(), config.getNotify().getText());
    }
  }

  /** A local run gives one look as arguments, which together are JSON. */
  private void lookOut(Lookout lookout) throws IOException, InterruptedException {
    if (config.getSession().getLocal()) {
      report.succeed(Map.of("answer", lookout.lookOnce(String.join("", config.getArgsList()))));
    } else {
      lookout.serve(new GatewayCalls(config.getSession()));
    }
  }

  private void runProgram(List<String> command, Path work) throws IOException, InterruptedException {
    ProcessBuilder builder = new ProcessBuilder(command).directory(work.toFile());
    if (!config.hasScript()) {
      builder.environment().putAll(settings.environment());
    }
    synchronized (starting) {
      if (stopping) {
        return;
      }
      program = builder.start();
    }
    program.getOutputStream().close();
    InputStream output = program.getInputStream();
    if (config.hasScript() && config.getCaptureOutput()) {
      output = new TeeInputStream(output, Files.newOutputStream(settings.outputFile()), true);
    }
    List<Thread> pumps = List.of(report.pump(output, System.out), report.pump(program.getErrorStream(), System.err));
    int code = program.waitFor();
    killAll();
    for (Thread pump : pumps) {
      pump.join(TimeUnit.SECONDS.toMillis(TIME_TO_EXIT_SECONDS));
    }
    report.ended(code, scratch.resolve("error"), config.getCaptureOutput() ? settings.outputFile() : null);
  }

  private void stop(String reason, String message) {
    synchronized (starting) {
      stopping = true;
    }
    report.fail(reason, message);
    try {
      if (program != null) {
        // Process.destroy would close the pipes, and lose what the program's shutdown hooks print.
        List<ProcessHandle> started = config.hasScript() ? program.descendants().toList() : List.of();
        program.toHandle().destroy();
        // A shell passes no signal on, and once it has gone nothing would lead to what it has started.
        started.forEach(ProcessHandle::destroy);
        program.waitFor(TIME_TO_EXIT_SECONDS, TimeUnit.SECONDS);
        started.forEach(ProcessHandle::destroyForcibly);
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

  private boolean deliver() {
    try {
      new GatewayCalls(config.getSession()).call("result", report.whole());
      return true;
    } catch (IOException e) {
      System.err.println("tez-operator: the result has not reached an operator yet: " + e.getMessage());
      return false;
    }
  }

  private static void killAll() {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
  }
}
