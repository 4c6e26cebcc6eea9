package io.tezoperator.client;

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
  private static final int CALLS_PER_TIMEOUT = 6;
  private static final long LONGEST_PAUSE_MILLIS = 10_000;

  private final Configuration conf;
  private final boolean owned;
  private final long pauseMillis;
  private final Callable<ApplicationReport> reports;
  private final Runnable onEnd;
  private volatile boolean released;

  Lease(Configuration conf, boolean owned, int timeoutSeconds, Callable<ApplicationReport> reports, Runnable onEnd) {
    super("TezOperatorLease");
    setDaemon(true);
    this.conf = new Configuration(conf);
    this.owned = owned;
    this.pauseMillis = timeoutSeconds == 0 ? LONGEST_PAUSE_MILLIS
        : Math.min(timeoutSeconds * 1000L / CALLS_PER_TIMEOUT, LONGEST_PAUSE_MILLIS);
    this.reports = reports;
    this.onEnd = onEnd;
  }

  void releaseIfAttached() {
    released = !owned;
  }

  @Override
  public void run() {
    try {
      while (!released && renewWhileReachable()) {
        Thread.sleep(pauseMillis);
      }
    } catch (InterruptedException e) {
      LOG.warn("The lease was interrupted, and the master will take this client for dead");
    }
    onEnd.run();
  }

  /** Returns false once the application has ended. */
  private boolean renewWhileReachable() throws InterruptedException {
    DAGClientAMProtocolBlockingPB master = null;
    try {
      ApplicationReport report = reports.call();
      if (report.getClientToAMToken() == null) {
        return report.getFinalApplicationStatus() == FinalApplicationStatus.UNDEFINED;
      }
      master = TezClientUtils.getAMProxy(conf, report.getHost(), report.getRpcPort(), report.getClientToAMToken(),
          UserGroupInformation.createRemoteUser("lease"));
      while (!released) {
        // Of the protocol's calls, this one means nothing else to our master.
        master.getWebUIAddress(null, GetWebUIAddressRequestProto.getDefaultInstance());
        Thread.sleep(pauseMillis);
      }
    } catch (ApplicationNotFoundException e) {
      return false;
    } catch (InterruptedException e) {
      throw e;
    } catch (Exception e) {
      LOG.debug("Could not renew the lease", e);
    } finally {
      if (master != null) {
        RPC.stopProxy(master);
      }
    }
    return true;
  }
}
