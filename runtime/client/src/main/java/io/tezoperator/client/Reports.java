package io.tezoperator.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.Collections;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.commons.lang3.Range;
import org.apache.hadoop.yarn.api.protocolrecords.ApplicationsRequestScope;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsRequest;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.security.client.ClientToAMTokenIdentifier;
import org.apache.hadoop.yarn.util.Records;
import org.apache.tez.dag.api.TezConstants;

/** The gateway's word on an application, as YARN's report. */
final class Reports {
  private Reports() {}

  static ApplicationReport of(ApplicationId id, JsonNode reply) throws IOException {
    ApplicationReport report = Records.newRecord(ApplicationReport.class);
    report.setApplicationId(id);
    report.setCurrentApplicationAttemptId(ApplicationAttemptId.newInstance(id, 1));
    report.setApplicationType(TezConstants.TEZ_APPLICATION_TYPE);
    report.setName(reply.path("name").asText());
    report.setUser(reply.path("user").asText());
    report.setQueue(reply.path("queue").asText("default"));
    report.setTrackingUrl(reply.path("trackingUrl").asText());
    report.setYarnApplicationState(YarnApplicationState.valueOf(reply.path("state").asText()));
    report.setFinalApplicationStatus(FinalApplicationStatus.valueOf(reply.path("finalStatus").asText()));
    report.setDiagnostics(reply.path("diagnostics").asText());
    report.setOriginalTrackingUrl(report.getTrackingUrl());
    report.setStartTime(reply.path("startTime").asLong());
    report.setFinishTime(reply.path("finishTime").asLong());
    report.setProgress((float) reply.path("progress").asDouble());
    Set<String> tags = new HashSet<>();
    reply.path("tags").forEach(tag -> tags.add(tag.asText()));
    report.setApplicationTags(tags);
    JsonNode master = reply.path("master");
    report.setHost(master.path("host").asText("N/A"));
    report.setRpcPort(master.path("port").asInt(-1));
    if (master.isObject()) {
      report.setClientToAMToken(Token.newInstance(master.path("identifier").binaryValue(),
          ClientToAMTokenIdentifier.KIND_NAME.toString(), master.path("password").binaryValue(), ""));
    }
    return report;
  }

  /** An empty filter passes everything. As on YARN, types and tags have no case. */
  static boolean matches(ApplicationReport report, GetApplicationsRequest request, String user) {
    return passes(lowerCase(request.getApplicationTypes()), report.getApplicationType().toLowerCase(Locale.ROOT))
        && passes(request.getApplicationStates(), report.getYarnApplicationState())
        && passes(request.getUsers(), report.getUser())
        && passes(request.getQueues(), report.getQueue())
        && (request.getApplicationTags().isEmpty()
            || !Collections.disjoint(lowerCase(request.getApplicationTags()), lowerCase(report.getApplicationTags())))
        && (request.getScope() != ApplicationsRequestScope.OWN || report.getUser().equals(user))
        && (request.getName() == null || request.getName().equals(report.getName()))
        && isWithin(request.getStartRange(), report.getStartTime())
        && isWithin(request.getFinishRange(), report.getFinishTime());
  }

  private static <T> boolean passes(Set<T> wanted, T value) {
    return wanted == null || wanted.isEmpty() || wanted.contains(value);
  }

  private static boolean isWithin(Range<Long> range, long time) {
    return range == null || range.contains(time);
  }

  private static Set<String> lowerCase(Set<String> words) {
    return words.stream().map(word -> word.toLowerCase(Locale.ROOT)).collect(Collectors.toSet());
  }
}
