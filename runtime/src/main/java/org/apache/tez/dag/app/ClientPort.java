package org.apache.tez.dag.app;

import org.apache.tez.dag.api.client.DAGClientServer;

/** Gives Tez's master a client server of ours. It is in Tez's package because that field is visible only there. */
public final class ClientPort {
  private ClientPort() {}

  public static void install(DAGAppMaster master, DAGClientServer server) {
    master.clientRpcServer = server;
  }
}
