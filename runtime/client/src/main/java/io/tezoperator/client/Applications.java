package io.tezoperator.client;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationResponse;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationResponse;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.impl.pb.ContainerLaunchContextPBImpl;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;

/** What one TezClient asks of a ResourceManager. */
public final class Applications {
  private final Configuration conf;
  private final Gateway gateway;
  /** How masters know this client. */
  private final String identity = UUID.randomUUID().toString();
  private final Map<ApplicationId, Lease> leases = new ConcurrentHashMap<>();

  Applications(Configuration conf, Gateway gateway) {
    this.conf = conf;
    this.gateway = gateway;
  }

  public GetNewApplicationResponse getNewApplication(GetNewApplicationRequest request) {
    int number = ThreadLocalRandom.current().nextInt(100_000_000, 1_000_000_000);
    return GetNewApplicationResponse.newInstance(ApplicationId.newInstance(System.currentTimeMillis(), number),
        Resource.newInstance(1, 1), Resource.newInstance(1 << 20, 1024));
  }

  public SubmitApplicationResponse submitApplication(SubmitApplicationRequest request)
      throws YarnException, IOException {
    ApplicationSubmissionContext application = request.getApplicationSubmissionContext();
    if (!TezConstants.TEZ_APPLICATION_TYPE.equals(application.getApplicationType())) {
      throw new YarnException("tez-operator runs Tez applications, not " + application.getApplicationType());
    }
    LocalResource settings =
        application.getAMContainerSpec().getLocalResources().get(TezConstants.TEZ_PB_BINARY_CONF_NAME);
    ObjectNode body = Gateway.JSON.createObjectNode()
        .put("name", application.getApplicationName())
        .put("user", UserGroupInformation.getCurrentUser().getShortUserName())
        .put("template", conf.getTrimmed("tez.operator.template"))
        .put("queue", application.getQueue())
        .put("memoryMb", application.getResource().getMemorySize())
        .put("cores", application.getResource().getVirtualCores())
        .put("idleTimeoutSecs", conf.getInt(TezConfiguration.TEZ_SESSION_AM_DAG_SUBMIT_TIMEOUT_SECS,
            TezConfiguration.TEZ_SESSION_AM_DAG_SUBMIT_TIMEOUT_SECS_DEFAULT))
        .put("clientTimeoutSecs", timeoutSeconds())
        .put("launch", ((ContainerLaunchContextPBImpl) application.getAMContainerSpec()).getProto().toByteArray())
        .put("settings", compressed(settings));
    application.getApplicationTags().forEach(body.putArray("tags")::add);
    gateway.call(application.getApplicationId(), "submit", body);
    hold(application.getApplicationId(), true);
    return SubmitApplicationResponse.newInstance();
  }

  /** The master needs these settings to reach any file system, so they cannot wait for it on one. */
  private byte[] compressed(LocalResource file) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (InputStream content = open(file); OutputStream zipped = new GZIPOutputStream(bytes)) {
      IOUtils.copyBytes(content, zipped, 8192);
    }
    return bytes.toByteArray();
  }

  private InputStream open(LocalResource file) throws IOException {
    try {
      Path path = file.getResource().toPath();
      return path.getFileSystem(conf).open(path);
    } catch (URISyntaxException e) {
      throw new IOException(e);
    }
  }

  public GetApplicationReportResponse getApplicationReport(GetApplicationReportRequest request)
      throws YarnException, IOException {
    ApplicationId id = request.getApplicationId();
    if (!leases.containsKey(id) && isCalledBy("org.apache.tez.client.TezClient", "getClient")) {
      hold(id, false);
    }
    Lease lease = leases.get(id);
    ApplicationReport known = lease == null ? null : lease.confirmed();
    if (known != null) {
      return GetApplicationReportResponse.newInstance(known);
    }
    JsonNode reply = ask(id);
    // Tez would take the application's final status for that of whichever DAG it was asked about. Hive asks only about
    // the last, and runs it again if the master was lost.
    if (reply.path("mixed").asBoolean()
        && isCalledBy("org.apache.tez.dag.api.client.DAGClientImpl", "getDAGStatusViaRM")
        && !isCalledBy("org.apache.hadoop.hive.ql.exec.tez.monitoring.TezJobMonitor", "monitorExecution")) {
      throw new YarnException("the outcome of this DAG can no longer be told: " + id + " has ended, and some of its "
          + "DAGs succeeded while others did not. " + reply.path("diagnostics").asText());
    }
    ApplicationReport report = Reports.of(id, reply);
    if (lease != null) {
      lease.learn(report);
    }
    return GetApplicationReportResponse.newInstance(report);
  }

  public GetApplicationsResponse getApplications(GetApplicationsRequest request) throws YarnException, IOException {
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    List<ApplicationReport> reports = new ArrayList<>();
    for (JsonNode reply : gateway.list()) {
      ApplicationReport report = Reports.of(ApplicationId.fromString(reply.path("id").asText()), reply);
      if (Reports.matches(report, request, user)) {
        reports.add(report);
      }
    }
    return GetApplicationsResponse.newInstance(reports.subList(0, (int) Math.min(reports.size(), request.getLimit())));
  }

  public KillApplicationResponse forceKillApplication(KillApplicationRequest request)
      throws YarnException, IOException {
    JsonNode reply = gateway.call(request.getApplicationId(), "kill", Gateway.JSON.createObjectNode());
    return KillApplicationResponse.newInstance(reply.path("done").asBoolean());
  }

  /** An application that this client started may outlast its TezClient, and is held for as long as the JVM lives. */
  public void close() {
    leases.values().forEach(Lease::releaseIfAttached);
  }

  private JsonNode ask(ApplicationId id) throws YarnException, IOException {
    ObjectNode body = Gateway.JSON.createObjectNode().put("client", identity);
    JsonNode reply =
        gateway.call(id, "report", leases.containsKey(id) ? body.put("timeoutSecs", timeoutSeconds()) : body);
    JsonNode master = reply.path("master");
    if (master.isObject()) {
      TlsEngine.install();
      TlsEngine.expect(NetUtils.createSocketAddrForHost(master.path("host").asText(), master.path("port").asInt()),
          master.path("certificate").asText(), gateway.authority());
    }
    return reply;
  }

  private void hold(ApplicationId id, boolean owned) {
    Lease lease = new Lease(conf, owned, timeoutSeconds(), () -> Reports.of(id, ask(id)), () -> leases.remove(id));
    leases.put(id, lease);
    lease.start();
  }

  private int timeoutSeconds() {
    return Math.max(0, conf.getInt("tez.operator.client.timeout.secs", 60));
  }

  /** YARN's protocol does not say why a report is wanted. */
  static boolean isCalledBy(String type, String method) {
    return Arrays.stream(new Throwable().getStackTrace())
        .anyMatch(frame -> frame.getClassName().equals(type) && frame.getMethodName().equals(method));
  }
}
