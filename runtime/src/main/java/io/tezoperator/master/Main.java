package io.tezoperator.master;

import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.common.Secrets;
import io.tezoperator.kerberos.CallersTicket;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.seam.TokenOnly;
import io.tezoperator.task.SortBlocks;
import io.tezoperator.tokens.KerberosFailure;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.tez.common.TezClassLoader;
import org.apache.tez.dag.api.TezException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Opens a master's ports and sees it to its end.
 * Arguments: the folder with master.pb and the certificates, a scratch folder, and the address to listen on.
 */
public final class Main {
  static final String CONFIG = "master.pb";
  private static final Logger LOG = LoggerFactory.getLogger(Main.class);
  /** On SIGTERM, how long a finished DAG's result may wait for the operator. */
  private static final long LAST_CALL_MILLIS = 5_000;

  private final MasterConfig config;
  private final Path home;
  private final String address;
  private final ClientLaunch launch;
  private final SecureServer secure;
  private MasterService service;
  private volatile Master master;

  private Main(MasterConfig config, String[] arguments, SecureServer secure) throws IOException {
    this.config = config;
    this.secure = secure;
    this.launch = ClientLaunch.of(config);
    this.home = Path.of(arguments[1]);
    this.address = arguments[2];
  }

  public static void main(String[] arguments) throws IOException {
    run(readConfig(arguments), arguments, null);
  }

  /** Never returns. The standby is null unless this JVM has been one. */
  static void run(MasterConfig config, String[] arguments, Standby standby) {
    try {
      SecureServer secure = standby == null ? new SecureServer(config, arguments) : standby.server;
      Main main = new Main(CallersTicket.use(config, Path.of(arguments[1])), arguments, secure);
      exit(config, 0, "Stopped: " + main.serve(standby));
    } catch (Refusal | KerberosFailure e) {
      exit(config, 1, e.getMessage());
    } catch (Exception | Error e) {
      LOG.error("The master failed", e);
      exit(config, 1, e.toString());
    }
  }

  /** A standby that was claimed has left a config of its own. */
  static MasterConfig readConfig(String[] arguments) throws IOException {
    Path claimed = Path.of(arguments[1], CONFIG);
    return MasterConfig.parseFrom(Files.readAllBytes(Files.exists(claimed) ? claimed : Path.of(arguments[0], CONFIG)));
  }

  /** Halts, since nothing here outlives the pod and users' shutdown hooks may never return. */
  static void exit(MasterConfig config, int code, String message) {
    LOG.info(message);
    try {
      Files.writeString(Path.of(config.getTerminationLog()), Secrets.redact(message));
    } catch (IOException e) {
      LOG.warn("Could not leave the reason for ending", e);
    }
    halt(code);
  }

  /** In a local run, no pod takes along the processes that tasks have started. */
  private static void halt(int code) {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    CallersTicket.stop();
    Runtime.getRuntime().halt(code);
  }

  /** Returns why the master stopped, once every result is acknowledged. */
  private String serve(Standby standby) throws IOException, InterruptedException, Refusal, TezException {
    TezClassLoader.setupTezClassLoader();
    if (config.getLocal()) {
      daemon("ParentWatch", this::endWithParent);
      SortBlocks.choose();
    }
    master = new Master(config, launch, home, address);
    service = new MasterService(master, secure);
    daemon("Publisher", service::publish);
    int port = secure.serve(service, master.workers);
    if (!config.getLocal()) {
      secure.openTezPorts();
    }
    Files.move(Files.writeString(home.resolve("port.new"), "" + port), home.resolve("port"));
    if (standby != null) {
      standby.handWorkersTo(master.workers);
    }
    master.launchTez();
    Runtime.getRuntime().addShutdownHook(new Thread(this::lastCall));
    master.takeDags();
    service.started.complete(null);
    if (standby != null) {
      standby.handCallersTo(service);
    }

    String reason = master.ledger.awaitStop(config.hasIdleTimeoutMillis() ? config.getIdleTimeoutMillis() : null);
    master.pool.close();
    master.ledger.awaitAcknowledged(Long.MAX_VALUE);
    master.runner.cleanUp();
    master.recovery.delete();
    deleteStaging();
    // A JVM takes 300 ms longer to halt while any thread waits on a socket.
    secure.stop();
    TokenOnly.stopServers();
    return reason;
  }

  private void deleteStaging() {
    if (launch != null) {
      launch.deleteStaging(master.settings.configuration());
    }
  }

  /** The parent holds our standard input open, so this also works when it is killed outright. */
  private void endWithParent() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      LOG.warn("Lost the parent", e);
    }
    if (master != null) {
      master.runner.cleanUp();
    }
    halt(1);
  }

  /** On SIGTERM. A DAG that is committing gets a moment to end, and of any other the operator hears that it cannot. */
  private void lastCall() {
    try {
      master.ledger.stop("Terminated");
      boolean abandoned = master.runner.abandon();
      if (!abandoned && master.ledger.awaitAcknowledged(LAST_CALL_MILLIS)) {
        master.recovery.delete();
      }
      service.signOff();
      master.pool.close();
      secure.finishCalls();
      // With recovery, the next master takes up the work folders.
      if (abandoned && config.getRecoveryFolder().isEmpty()) {
        master.runner.cleanUp();
      }
      deleteStaging();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static void daemon(String name, Runnable job) {
    Thread thread = new Thread(job, name);
    thread.setDaemon(true);
    thread.start();
  }
}
