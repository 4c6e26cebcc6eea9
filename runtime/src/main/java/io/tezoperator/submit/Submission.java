package io.tezoperator.submit;

import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileSet;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.ClassOrder;
import io.tezoperator.launch.TaskScripts;
import io.tezoperator.mapreduce.JobPlan;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.shuffle.NativeEdges;
import io.tezoperator.sinks.Publication;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.storage.Prepare;
import io.tezoperator.tokens.FileSystems;
import io.tezoperator.tokens.TokenLease;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.EdgeManagerPlugin;
import org.apache.tez.dag.api.Scope;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.VertexManagerPlugin;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.api.records.DAGProtos.EdgePlan;
import org.apache.tez.dag.api.records.DAGProtos.PlanGroupInputEdgeInfo;
import org.apache.tez.dag.api.records.DAGProtos.PlanKeyValuePair;
import org.apache.tez.dag.api.records.DAGProtos.PlanLocalResource;
import org.apache.tez.dag.api.records.DAGProtos.PlanLocalResourceType;
import org.apache.tez.dag.api.records.DAGProtos.PlanTaskConfiguration;
import org.apache.tez.dag.api.records.DAGProtos.PlanVertexGroupInfo;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.dag.api.records.DAGProtos.TezUserPayloadProto;
import org.apache.tez.dag.api.records.DAGProtos.VertexPlan;
import org.apache.tez.runtime.api.LogicalIOProcessor;
import org.apache.tez.runtime.api.LogicalInput;
import org.apache.tez.runtime.api.LogicalOutput;
import org.apache.tez.runtime.api.MergedLogicalInput;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;

/** Takes one request to a plan that Tez can run: first every check, and only then `prepare`. */
public final class Submission {
  /** The DAG setting by which a recovered DAG is known again. */
  public static final String RUN_KEY = "tez-operator.run-key";
  private static final String ENCRYPTION = TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL;

  private final SubmitRequest request;
  private final MasterConfig config;
  private final FileStore store;
  private final PathGuard guard;
  private final Map<FileRef, List<TaskFile>> downloads = new HashMap<>();
  private final Map<String, FileSet> fileSets = new LinkedHashMap<>();
  private final Publication publication;
  private Configuration conf;
  private Prepare prepare;

  public Submission(SubmitRequest request, MasterConfig config, Configuration sessionConf, FileStore store) {
    this.request = request;
    this.config = config;
    this.conf = sessionConf;
    this.store = store;
    this.guard = new PathGuard(config);
    this.publication = new Publication(config, request.getKey());
  }

  /** Reads files and classes, and changes nothing of the user's. */
  public DAGPlan check(TokenLease lease) throws Refusal, IOException, TezException {
    DAGPlan.Builder plan = PlanReader.read(request, conf).toBuilder();
    if (request.hasClient() && plan.hasCredentialsBinary()) {
      lease.hold(Tokens.decode(plan.getCredentialsBinary()));
    }
    if (request.hasClient()) {
      JobPlan.adapt(plan);
    }
    request.getConfigMap().forEach((key, value) ->
        plan.getDagConfBuilder().addConfKeyValues(TaskDefaults.pair(key, value)));
    checkScope("config", plan.getDagConf(), Scope.DAG);
    conf = Payloads.overlay(conf, plan.getDagConf());
    FileSystems.coverDefaults(config.getWorkingDirectory(), conf);
    prepare = new Prepare(request.getPrepareList(), conf);
    if (request.hasUri()) {
      guard.input("plan.uri", new Path(request.getUri()), conf);
    }
    Map<String, EdgePlan> edges = new HashMap<>();
    plan.getEdgeList().forEach(edge -> edges.put(edge.getId(), edge));
    for (VertexPlan.Builder vertex : plan.getVertexBuilderList()) {
      complete(plan, vertex, edges);
    }
    if (Boolean.parseBoolean(config.getOwnedOrDefault(ENCRYPTION, ""))) {
      for (EdgePlan.Builder edge : plan.getEdgeBuilderList()) {
        requireEncryption(edge);
      }
    }
    NativeEdges.choose(plan, conf, downloads.values().stream().flatMap(List::stream).map(TaskFile::getPath));
    if (!request.getResume()) {
      guard.check(prepare, conf);
    }
    plan.getDagConfBuilder().addConfKeyValues(TaskDefaults.pair(RUN_KEY, request.getKey()));
    return plan.clearLocalResource().build();
  }

  /** Returns false if only a new master can load this DAG's jars. */
  public boolean load(MasterClassPath classPath) throws Refusal, IOException {
    // In a client's own session, the master has only what the client gave it.
    List<FileSet> sets = new ArrayList<>(config.hasClient() ? List.of() : fileSets.values());
    sets.add(fetch(request.getMasterFilesList()));
    return classPath.add(sets);
  }

  public void prepare() throws IOException, Refusal {
    publication.begin(prepare);
  }

  /** Knows the DAG's sinks once `check` has returned. */
  public Publication publication() {
    return publication;
  }

  /** The tasks of a vertex that sets nothing itself. Their files are kept, since workers may come much later. */
  public PlanTaskConfiguration.Builder defaultTasks() throws Refusal, IOException, TezException {
    PlanTaskConfiguration.Builder tasks = TaskDefaults.of(conf);
    checkSize("prewarm", tasks);
    attachFiles(tasks, List.of()).files().forEach(store::pin);
    return tasks;
  }

  private void complete(DAGPlan.Builder plan, VertexPlan.Builder vertex, Map<String, EdgePlan> edges)
      throws Refusal, IOException, TezException {
    String field = "vertices[" + vertex.getName() + "]";
    checkScope(field + ".config", vertex.getVertexConf(), Scope.VERTEX);
    Configuration vertexConf = Payloads.overlay(conf, vertex.getVertexConf());
    PlanTaskConfiguration.Builder tasks = vertex.getTaskConfigBuilder();
    if (request.hasCompiled()) {
      TaskDefaults.apply(tasks, vertexConf);
    } else {
      TaskDefaults.applyYarns(tasks, vertexConf);
    }
    checkSize(field, tasks);
    if (request.hasClient()) {
      tasks.addEnvironmentSetting(TaskDefaults.pair(TaskScripts.FIRST, ClassOrder.of(vertexConf).name()));
    }
    try (ClassCheck classes = new ClassCheck(attachFiles(tasks, plan.getLocalResourceList()), store)) {
      // A client numbers its DAGs from 1 in each session, so only the application makes its key unique.
      String runKey = request.hasClient() ? config.getApplicationId() + request.getKey() : request.getKey();
      Sinks sinks = new Sinks(classes, guard, publication, vertex.getName(), vertexConf, runKey);
      if (request.hasClient()) {
        for (RootInputLeafOutputProto.Builder sink : vertex.getOutputsBuilderList()) {
          sinks.completeClients(fieldOf(plan, vertex, sink.getName()), sink);
        }
        return;
      }
      classes.entity(field + ".processor", vertex.getProcessorDescriptor(), LogicalIOProcessor.class);
      classes.entity(field + ".manager", vertex.getVertexManagerPlugin(), VertexManagerPlugin.class);
      checkEdges(classes, plan, vertex, edges);
      Sources sources = new Sources(classes, guard, vertexConf);
      for (RootInputLeafOutputProto.Builder source : vertex.getInputsBuilderList()) {
        sources.complete(field + ".sources[" + source.getName() + "]", source);
      }
      for (RootInputLeafOutputProto.Builder sink : vertex.getOutputsBuilderList()) {
        sinks.complete(fieldOf(plan, vertex, sink.getName()), sink, prepare);
      }
    }
  }

  /** Hive and MapReduce jobs copy Hadoop's default into each edge, where it would override the session's choice. */
  private static void requireEncryption(EdgePlan.Builder edge) throws Refusal, IOException {
    if (edge.getEdgeDestination().getClassName().startsWith("org.apache.tez.runtime.library.input.")) {
      TezUserPayloadProto.Builder payload = edge.getEdgeDestinationBuilder().getTezUserPayloadBuilder();
      Configuration settings = Payloads.settings(fieldOf(edge.build()), payload.getUserPayload());
      settings.setBoolean(ENCRYPTION, true);
      payload.setUserPayload(TezUtils.createByteStringFromConf(settings));
    }
  }

  /** A group's sink has the same field in each of its members. */
  private static String fieldOf(DAGPlan.Builder plan, VertexPlan.Builder vertex, String sink) {
    String owner = plan.getVertexGroupsList().stream()
        .filter(group -> group.getGroupMembersList().contains(vertex.getName()))
        .filter(group -> group.getOutputsList().contains(sink))
        .map(group -> "groups[" + group.getGroupName() + "]").findFirst().orElse("vertices[" + vertex.getName() + "]");
    return owner + ".sinks[" + sink + "]";
  }

  private static void checkEdges(ClassCheck classes, DAGPlan.Builder plan, VertexPlan.Builder vertex,
      Map<String, EdgePlan> edges) throws Refusal {
    for (String id : vertex.getOutEdgeIdList()) {
      EdgePlan edge = edge(edges, id);
      classes.edgeEnd(fieldOf(edge), "output", edge.getEdgeSource(), LogicalOutput.class);
    }
    for (String id : vertex.getInEdgeIdList()) {
      EdgePlan edge = edge(edges, id);
      classes.edgeEnd(fieldOf(edge), "input", edge.getEdgeDestination(), LogicalInput.class);
      classes.entity(fieldOf(edge) + ".manager", edge.getEdgeManager(), EdgeManagerPlugin.class);
    }
    for (PlanVertexGroupInfo group : plan.getVertexGroupsList()) {
      for (PlanGroupInputEdgeInfo merged : group.getEdgeMergedInputsList()) {
        if (merged.getDestVertexName().equals(vertex.getName())) {
          classes.entity("edges[" + group.getGroupName() + " -> " + vertex.getName() + "].mergedInput",
              merged.getMergedInput(), MergedLogicalInput.class);
        }
      }
    }
  }

  private static EdgePlan edge(Map<String, EdgePlan> edges, String id) throws Refusal {
    if (!edges.containsKey(id)) {
      throw new Refusal("InvalidPlan", "plan: a vertex names the edge " + id + ", which the plan lacks");
    }
    return edges.get(id);
  }

  private static String fieldOf(EdgePlan edge) {
    return "edges[" + edge.getInputVertexName() + " -> " + edge.getOutputVertexName() + "]";
  }

  /** Tez would find a misplaced setting only after `prepare`, and end the session over it. */
  private static void checkScope(String field, ConfigurationProto settings, Scope scope) throws Refusal {
    for (PlanKeyValuePair pair : settings.getConfKeyValuesList()) {
      try {
        TezConfiguration.validateProperty(pair.getKey(), scope);
      } catch (IllegalStateException e) {
        throw new Refusal("InvalidSetting", field + ": " + e.getMessage() + ". Move it to the "
            + (scope == Scope.VERTEX && e.getMessage().endsWith("DAG") ? "DAG's" : "session's") + " config.");
      }
    }
  }

  private void checkSize(String field, PlanTaskConfiguration.Builder tasks) throws Refusal {
    int workerMb = config.getPool().getMemoryMb();
    if (tasks.getMemoryMb() < 1) {
      throw new Refusal("InvalidSetting", field + ": a task's memory must be positive, not " + tasks.getMemoryMb());
    }
    if (!config.getLocal() && tasks.getMemoryMb() > workerMb) {
      throw new Refusal("TaskTooLarge", field + ": a task needs " + tasks.getMemoryMb()
          + " MiB, but a worker offers " + workerMb + " MiB. Raise the session's workers.resources.memory.");
    }
  }

  /** The vertex's files come first on the class path, then the DAG's, then the session's. */
  private FileSet attachFiles(PlanTaskConfiguration.Builder tasks, List<PlanLocalResource> common)
      throws Refusal, IOException {
    List<FileRef> refs = new ArrayList<>();
    tasks.getLocalResourceList().forEach(resource -> refs.add(refOf(resource)));
    common.forEach(resource -> refs.add(refOf(resource)));
    refs.addAll(request.getFilesList());
    refs.addAll(config.getFilesList());
    FileSet set = fetch(refs);
    String digest = store.register(set);
    fileSets.put(digest, set);
    TaskDefaults.setFiles(tasks, digest);
    return set;
  }

  /** Of two files with one name, the first counts. */
  private FileSet fetch(List<FileRef> refs) throws Refusal, IOException {
    Map<String, FileRef> byName = new LinkedHashMap<>();
    refs.forEach(ref -> byName.putIfAbsent(ref.getName(), ref));
    byName.remove(TezConstants.TEZ_PB_BINARY_CONF_NAME);

    List<TaskFile> files = new ArrayList<>();
    for (FileRef ref : byName.values()) {
      if (!downloads.containsKey(ref)) {
        downloads.put(ref, store.download(ref, conf));
        guard.input("files", new Path(ref.getPath()), conf);
      }
      files.addAll(downloads.get(ref));
    }
    return new FileSet(files);
  }

  private static FileRef refOf(PlanLocalResource resource) {
    return FileRef.newBuilder().setName(resource.getName()).setPath(resource.getUri())
        .setArchive(resource.getType() == PlanLocalResourceType.ARCHIVE)
        .setVersion(FileStore.version(resource.getSize(), resource.getTimeStamp())).build();
  }
}
