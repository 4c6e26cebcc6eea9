package io.tezoperator.client;

import com.google.protobuf.ServiceException;
import java.io.IOException;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.tez.client.TezClientUtils;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolBlockingPB;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolRPC.GetWebUIAddressRequestProto;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells a master that this client lives. It calls the master itself, so the operator's absence costs nothing. */
final class Lease extends Thread {
  private static final Logger LOG = LoggerFactory.getLogger(Lease.class);
  /** Tez asks for several reports in a row for each DAG. */
  private static final long FRESH_NANOS = 20_000_000;
  private static final int PATIENCE_MILLIS = 2_000;
  private static final int CALLS_PER_TIMEOUT = 6;
  private static final long LONGEST_PAUSE_MILLIS = 10_000;

  private final Configuration conf;
  private final boolean owned;
  private final long pauseMillis;
  private final Callable<ApplicationReport> reports;
  private final Runnable onEnd;
  private volatile boolean released;
  private DAGClientAMProtocolBlockingPB master;
  private ApplicationReport report;
  private long answeredNanos = System.nanoTime() - FRESH_NANOS;

  Lease(Configuration conf, boolean owned, int timeoutSeconds, Callable<ApplicationReport> reports, Runnable onEnd) {
    super("TezOperatorLease");
    setDaemon(true);
    this.conf = new Configuration(conf);
    // A master that is slow to answer is asked about at the gateway.
    this.conf.setInt("ipc.client.connect.timeout", PATIENCE_MILLIS);
    this.conf.setInt("ipc.client.rpc-timeout.ms", PATIENCE_MILLIS);
    this.conf.setInt("ipc.client.connect.max.retries", 0);
    this.conf.setInt("ipc.client.connect.max.retries.on.timeouts", 0);
    this.owned = owned;
    this.pauseMillis = timeoutSeconds == 0 ? LONGEST_PAUSE_MILLIS
        : Math.min(timeoutSeconds * 1000L / CALLS_PER_TIMEOUT, LONGEST_PAUSE_MILLIS);
    this.reports = reports;
    this.onEnd = onEnd;
  }

  void releaseIfAttached() {
    released = !owned;
  }

  /** The last report, if its master still answers. So a DAG needs no call to the operator. */
  synchronized ApplicationReport confirmed() {
    try {
      if (master != null && System.nanoTime() - answeredNanos > FRESH_NANOS) {
        // Of the protocol's calls, this one means nothing else to our master.
        master.getWebUIAddress(null, GetWebUIAddressRequestProto.getDefaultInstance());
        answeredNanos = System.nanoTime();
      }
      return master == null ? null : report;
    } catch (ServiceException e) {
      LOG.debug("The master does not answer", e);
      return null;
    }
  }

  synchronized void learn(ApplicationReport fresh) throws IOException {
    if (master == null && fresh.getClientToAMToken() != null) {
      report = fresh;
      master = TezClientUtils.getAMProxy(conf, fresh.getHost(), fresh.getRpcPort(), fresh.getClientToAMToken(),
          UserGroupInformation.createRemoteUser("lease"));
    }
  }

  @Override
  public void run() {
    try {
      while (!released && renew()) {
        Thread.sleep(pauseMillis);
      }
    } catch (InterruptedException e) {
      LOG.warn("The lease was interrupted, and the master will take this client for dead");
    }
    onEnd.run();
    synchronized (this) {
      if (master != null) {
        RPC.stopProxy(master);
        master = null;
      }
    }
  }

  /** Returns false once the application has ended. */
  private boolean renew() {
    try {
      // Asking the operator takes minutes while it is away, so a master that is only slow gets several chances.
      for (int i = 0; i < CALLS_PER_TIMEOUT; i++) {
        if (confirmed() != null) {
          return true;
        }
      }
      ApplicationReport fresh = reports.call();
      learn(fresh);
      return fresh.getFinalApplicationStatus() == FinalApplicationStatus.UNDEFINED;
    } catch (ApplicationNotFoundException e) {
      return false;
    } catch (Exception e) {
      LOG.debug("Could not renew the lease", e);
      return true;
    }
  }
}
