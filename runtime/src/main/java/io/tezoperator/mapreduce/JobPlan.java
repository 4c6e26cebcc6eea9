package io.tezoperator.mapreduce;

import java.io.IOException;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.api.records.DAGProtos.EdgePlan;
import org.apache.tez.dag.api.records.DAGProtos.PlanKeyValuePair;
import org.apache.tez.dag.api.records.DAGProtos.PlanLocalResource;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.dag.api.records.DAGProtos.TezEntityDescriptorProto;
import org.apache.tez.dag.api.records.DAGProtos.VertexPlan;
import org.apache.tez.mapreduce.processor.map.MapProcessor;
import org.apache.tez.mapreduce.processor.reduce.ReduceProcessor;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;

/** Recognizes the plan that Tez's runner makes of a MapReduce job, and has Hadoop's own tasks run it. */
public final class JobPlan {
  private static final String MAP = MapProcessor.class.getName();
  private static final String REDUCE = ReduceProcessor.class.getName();

  private JobPlan() {}

  /** Leaves any other plan as it is, such as one of Tez's own with several reduce stages. */
  public static void adapt(DAGPlan.Builder plan) throws IOException {
    if (!isJob(plan)) {
      return;
    }
    for (VertexPlan.Builder vertex : plan.getVertexBuilderList()) {
      adapt(vertex);
    }
    for (EdgePlan.Builder edge : plan.getEdgeBuilderList()) {
      edit(edge.getEdgeSourceBuilder(), JobPlan::adaptWriter);
      edit(edge.getEdgeDestinationBuilder(), settings -> {
        // Combining is optional, and Hadoop's combiner needs a map task around it.
        settings.unset(TezRuntimeConfiguration.TEZ_RUNTIME_COMBINER_CLASS);
        adaptOrder(settings);
      });
    }
  }

  private static boolean isJob(DAGPlan.Builder plan) {
    List<String> processors =
        plan.getVertexList().stream().map(vertex -> vertex.getProcessorDescriptor().getClassName()).sorted().toList();
    return (processors.equals(List.of(MAP)) || processors.equals(List.of(MAP, REDUCE)))
        && plan.getVertex(0).getTaskConfig().getLocalResourceList().stream().map(PlanLocalResource::getName).toList()
            .containsAll(List.of(MRJobConfig.JOB_CONF_FILE, MRJobConfig.JOB_SPLIT, MRJobConfig.JOB_SPLIT_METAINFO));
  }

  private static void adapt(VertexPlan.Builder vertex) throws IOException {
    boolean isMap = vertex.getProcessorDescriptor().getClassName().equals(MAP);
    Configuration job = settingsOf(vertex.getProcessorDescriptorBuilder());
    String tolerated = job.get(isMap ? MRJobConfig.MAP_FAILURES_MAX_PERCENT : MRJobConfig.REDUCE_FAILURES_MAXPERCENT);
    if (tolerated != null) {
      vertex.getVertexConfBuilder().addConfKeyValues(
          PlanKeyValuePair.newBuilder().setKey(TezConfiguration.TEZ_VERTEX_FAILURES_MAXPERCENT).setValue(tolerated));
    }
    // A task reads its settings and its split from the job's own files.
    vertex.clearInputs().getProcessorDescriptorBuilder().clear()
        .setClassName((isMap ? MapRun.class : ReduceRun.class).getName());
    for (RootInputLeafOutputProto.Builder sink : vertex.getOutputsBuilderList()) {
      sink.getIODescriptorBuilder().setClassName(JobOutput.class.getName());
      // The last stage's API decides the committer, where Tez would take the new one if either stage has it.
      boolean isNew = job.getBoolean(isMap ? "mapred.mapper.new-api" : "mapred.reducer.new-api", false);
      edit(sink.getIODescriptorBuilder(), settings -> {
        settings.setBoolean("mapred.mapper.new-api", isNew);
        settings.setBoolean("mapred.reducer.new-api", isNew);
      });
      if (!job.getBoolean(MRJobConfig.SETUP_CLEANUP_NEEDED, true)) {
        sink.clearControllerDescriptor();
      }
    }
  }

  private static void adaptWriter(Configuration settings) {
    settings.set(TezRuntimeConfiguration.TEZ_RUNTIME_PARTITIONER_CLASS, EdgeCollector.GivenPartition.class.getName());
    if (settings.get(MRJobConfig.COMBINE_CLASS_ATTR) != null || settings.get("mapred.combiner.class") != null) {
      settings.set(TezRuntimeConfiguration.TEZ_RUNTIME_COMBINER_CLASS, JobCombiner.class.getName());
    }
    adaptOrder(settings);
  }

  /** The comparators of Hadoop's own keys need no settings, and the native sorter knows them by their names. */
  private static void adaptOrder(Configuration settings) {
    String comparator = settings.getTrimmed(TezRuntimeConfiguration.TEZ_RUNTIME_KEY_COMPARATOR_CLASS);
    if (comparator != null && !comparator.startsWith("org.apache.hadoop.io.")) {
      settings.set(TezRuntimeConfiguration.TEZ_RUNTIME_KEY_COMPARATOR_CLASS, JobOrder.class.getName());
    }
  }

  private static Configuration settingsOf(TezEntityDescriptorProto.Builder descriptor) throws IOException {
    return TezUtils.createConfFromByteString(descriptor.getTezUserPayload().getUserPayload());
  }

  private static void edit(TezEntityDescriptorProto.Builder descriptor, Consumer<Configuration> change)
      throws IOException {
    Configuration settings = settingsOf(descriptor);
    change.accept(settings);
    descriptor.getTezUserPayloadBuilder().setUserPayload(TezUtils.createByteStringFromConf(settings));
  }
}
