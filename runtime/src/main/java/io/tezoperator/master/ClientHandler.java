package io.tezoperator.master;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.tez.client.TezAppMasterStatus;
import org.apache.tez.common.security.ACLManager;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.client.DAGClientHandler;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.dag.api.client.StatusGetOpts;
import org.apache.tez.dag.api.client.VertexStatus;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.app.DAGAppMaster;

/** Tez's client protocol. A caller is known by the name in its token, which only the operator's gateway hands out. */
final class ClientHandler extends DAGClientHandler {
  private final ClientDagService clientDags;
  private final ACLManager anyone;

  ClientHandler(DAGAppMaster master, ClientDagService clientDags) {
    super(master);
    this.clientDags = clientDags;
    Configuration noLists = new Configuration(false);
    noLists.setBoolean(TezConfiguration.TEZ_AM_ACLS_ENABLED, false);
    anyone = new ACLManager("", noLists);
  }

  private static String caller() {
    try {
      return UserGroupInformation.getCurrentUser().getUserName();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public ACLManager getACLManager() {
    return anyone;
  }

  @Override
  public ACLManager getACLManager(String dagId) {
    return anyone;
  }

  @Override
  public void updateLastHeartbeatTime() {
    clientDags.leases.renew(caller());
  }

  /** There is no web service. The client jar calls this to renew its lease. */
  @Override
  public String getWebUIAddress() {
    updateLastHeartbeatTime();
    return "";
  }

  @Override
  public TezAppMasterStatus getTezAppMasterStatus() {
    return clientDags.status();
  }

  @Override
  public String submitDAG(DAGPlan plan, Map<String, LocalResource> masterFiles) throws TezException {
    return clientDags.submit(caller(), plan, masterFiles);
  }

  @Override
  public void shutdownAM() {
    clientDags.stop(caller());
  }

  @Override
  public void tryKillDAG(String dagId) throws TezException {
    job(dagId).kill("its client killed it");
  }

  /** A DAG is shown as ended only once nothing of it runs, and the master can take the next. */
  @Override
  public DAGStatus getDAGStatus(String dagId, Set<StatusGetOpts> options, long timeout) throws TezException {
    ClientDagService.Job job = job(dagId);
    try {
      DAGStatus status = job.result == null ? super.getDAGStatus(dagId, options, timeout) : job.result.dag();
      if (!status.isCompleted()) {
        return status;
      }
    } catch (TezException | RuntimeException e) {
      // The next DAG may have begun since the check above.
      if (job.result == null) {
        throw e;
      }
    }
    job.ended.join();
    return job.result.dag();
  }

  @Override
  public VertexStatus getVertexStatus(String dagId, String name, Set<StatusGetOpts> options) throws TezException {
    ClientDagService.Job job = job(dagId);
    VertexStatus status =
        job.result == null ? super.getVertexStatus(dagId, name, options) : job.result.vertices().get(name);
    if (status == null) {
      throw new TezException("Unknown vertexName: " + name);
    }
    return status;
  }

  private ClientDagService.Job job(String dagId) throws TezException {
    ClientDagService.Job job = clientDags.job(dagId);
    if (job == null) {
      throw new TezException("Unknown dagId: " + dagId);
    }
    return job;
  }
}
