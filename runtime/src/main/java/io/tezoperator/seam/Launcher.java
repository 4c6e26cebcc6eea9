package io.tezoperator.seam;

import com.google.protobuf.ByteString;
import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.launch.TaskScripts;
import io.tezoperator.proto.TaskAssignment;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainerRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainersResponse;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersResponse;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;

/** What Tez's container launcher asks of a NodeManager. */
public final class Launcher {
  /** As TezRuntimeChildJVM writes it: the options, the master's host, then the rest of TezChild's arguments. */
  private static final Pattern COMMAND = Pattern.compile(
      "\\S+/bin/java (.*) -Djava.io.tmpdir=\\S+ \\S+TezChild \\S+ (\\S+ \\S+ \\S+ \\S+) 1>.*", Pattern.DOTALL);

  private final WorkerPool pool;
  private final TaskScripts scripts;

  public Launcher(WorkerPool pool, TaskScripts scripts) {
    this.pool = pool;
    this.scripts = scripts;
  }

  public StartContainersResponse startContainers(StartContainersRequest requests) throws IOException {
    StartContainerRequest request = requests.getStartContainerRequests().get(0);
    ContainerId id = ContainerId.fromString(
        StandardCharsets.UTF_8.decode(request.getContainerToken().getIdentifier().duplicate()).toString());
    ContainerLaunchContext context = request.getContainerLaunchContext();
    Matcher command = COMMAND.matcher(String.join(" ", context.getCommands()));
    if (!command.matches()) {
      throw new IOException("not a Tez task's command: " + context.getCommands());
    }
    Map<String, String> environment = context.getEnvironment();
    TaskLaunch launch = scripts.launch(command.group(1), environment);
    // A task reaches its master through its worker's agent.
    TaskAssignment assignment = TaskAssignment.newBuilder()
        .addArguments(TokenOnly.LOOPBACK).addAllArguments(List.of(command.group(2).split(" ")))
        .setCredentials(ByteString.copyFrom(context.getTokens().duplicate()))
        .putAllVariables(scripts.lateVariables(environment)).setClassPath(launch.classPath()).build();
    pool.launch(id, launch, assignment);

    Map<String, ByteBuffer> services = new HashMap<>();
    context.getServiceData().keySet().forEach(name -> services.put(name, TaskScripts.shufflePort()));
    return StartContainersResponse.newInstance(services, List.of(id), Map.of());
  }

  public StopContainersResponse stopContainers(StopContainersRequest request) {
    request.getContainerIds().forEach(id -> pool.stop(id, ContainerExitStatus.KILLED_BY_APPMASTER));
    return StopContainersResponse.newInstance(request.getContainerIds(), Map.of());
  }
}
