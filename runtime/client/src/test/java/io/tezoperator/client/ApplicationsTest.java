package io.tezoperator.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.client.FrameworkClient;
import org.apache.tez.client.TezClient;
import org.apache.tez.dag.api.SessionNotRunning;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.client.DAGClient;
import org.apache.tez.dag.api.client.DAGClientImpl;
import org.apache.tez.dag.api.client.DAGStatus;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The jar tells two of Tez's methods by their names on the stack. These tests call it through Tez's real client. */
class ApplicationsTest {
  private static final ApplicationId ID = ApplicationId.newInstance(1, 1);
  private static volatile boolean mixed;
  private static volatile int longestLease;

  /** Every application has failed. */
  public static final class Ended extends KubernetesYarn {
    @Override
    Gateway gateway(Configuration conf) {
      return new Gateway(conf) {
        @Override
        JsonNode call(ApplicationId id, String verb, JsonNode body) {
          longestLease = Math.max(longestLease, body.path("timeoutSecs").asInt());
          return JSON.createObjectNode().put("state", "FAILED").put("finalStatus", "FAILED").put("mixed", mixed);
        }
      };
    }
  }

  private final TezConfiguration conf = new TezConfiguration();

  private FrameworkClient yarn() {
    conf.set("yarn.ipc.rpc.class", Ended.class.getName());
    FrameworkClient yarn = FrameworkClient.createFrameworkClient(conf);
    yarn.init(conf);
    yarn.start();
    return yarn;
  }

  @Test
  void aDagDoesNotGetTheFinalStatusOfAnApplicationWhoseDagsEndedDifferently() throws Exception {
    FrameworkClient yarn = yarn();
    DAGClient dag = new DAGClientImpl(ID, "dag_1_0001_1", conf, yarn, UserGroupInformation.getCurrentUser());
    mixed = true;
    TezException lost = assertThrows(TezException.class, () -> dag.getDAGStatus(null));
    assertTrue(lost.getMessage().contains("no longer be told"));
    assertEquals("FAILED", yarn.getApplicationReport(ID).getFinalApplicationStatus().name());
    mixed = false;
    assertEquals(DAGStatus.State.FAILED, dag.getDAGStatus(null).getState());
  }

  @Test
  void onlyAClientThatAttachesTakesALease(@TempDir java.nio.file.Path staging) throws Exception {
    yarn().getApplicationReport(ID);
    assertEquals(0, longestLease);
    conf.set(TezConfiguration.TEZ_AM_STAGING_DIR, staging.toUri().toString());
    conf.setBoolean(TezConfiguration.TEZ_IGNORE_LIB_URIS, true);
    assertThrows(SessionNotRunning.class, () -> TezClient.create("c", conf, true).getClient(ID).waitTillReady());
    assertEquals(60, longestLease);
  }
}
