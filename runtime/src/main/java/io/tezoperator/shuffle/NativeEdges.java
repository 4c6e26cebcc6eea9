package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.api.records.DAGProtos.EdgePlan;
import org.apache.tez.dag.api.records.DAGProtos.TezEntityDescriptorProto;
import org.apache.tez.dag.api.records.DAGProtos.VertexPlan;
import org.apache.tez.dag.app.TezDagVersionInfo;
import org.apache.tez.runtime.library.input.OrderedGroupedInputLegacy;
import org.apache.tez.runtime.library.input.OrderedGroupedKVInput;
import org.apache.tez.runtime.library.output.OrderedPartitionedKVOutput;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses, for each end of an edge, between Tez's class and ours. */
public final class NativeEdges {
  private static final Logger LOG = LoggerFactory.getLogger(NativeEdges.class);
  /** The reading side reaches into this version's fields. */
  private static final String TEZ_VERSION = "0.10.5";
  private static final String OUR_INPUT = "org.apache.tez.runtime.library.input.NativeOrderedInput";

  private NativeEdges() {}

  /** The files are the names of the jars that the DAG brings for its tasks. */
  public static void choose(DAGPlan.Builder plan, Configuration conf, Stream<String> files) {
    String obstacle = obstacle(files);
    Map<String, VertexPlan> vertices = new HashMap<>();
    plan.getVertexList().forEach(vertex -> vertices.put(vertex.getName(), vertex));
    for (EdgePlan.Builder edge : plan.getEdgeBuilderList()) {
      String name = edge.getInputVertexName() + " -> " + edge.getOutputVertexName();
      if (edge.getEdgeSource().getClassName().equals(OrderedPartitionedKVOutput.class.getName())) {
        swap(name + ": writing", edge.getEdgeSourceBuilder(), NativeOrderedOutput.class.getName(),
            settingsOf(vertices.get(edge.getInputVertexName()), conf), obstacle);
      }
      if (List.of(OrderedGroupedKVInput.class.getName(), OrderedGroupedInputLegacy.class.getName())
          .contains(edge.getEdgeDestination().getClassName())) {
        swap(name + ": reading", edge.getEdgeDestinationBuilder(), OUR_INPUT,
            settingsOf(vertices.get(edge.getOutputVertexName()), conf), obstacle);
      }
    }
  }

  /** A copy of the DAG's settings, with the vertex's own. A bad plan may lack the vertex, which Tez then refuses. */
  private static Configuration settingsOf(VertexPlan vertex, Configuration conf) {
    Configuration settings = new Configuration(conf);
    if (vertex != null) {
      vertex.getVertexConf().getConfKeyValuesList().forEach(pair -> settings.set(pair.getKey(), pair.getValue()));
    }
    return settings;
  }

  /** The class of Tez's that one of ours stands for. */
  static String stockName(String name) {
    if (name.equals(NativeOrderedOutput.class.getName())) {
      return OrderedPartitionedKVOutput.class.getName();
    }
    return name.equals(OUR_INPUT) ? OrderedGroupedKVInput.class.getName() : name;
  }

  private static String obstacle(Stream<String> files) {
    if (!TEZ_VERSION.equals(new TezDagVersionInfo().getVersion())
        || files.anyMatch(name -> name.contains("tez-runtime-library-") && !name.endsWith(TEZ_VERSION + ".jar"))) {
      return "it brings a Tez other than " + TEZ_VERSION;
    }
    return Native.FAILURE;
  }

  private static void swap(String end, TezEntityDescriptorProto.Builder descriptor, String ours, Configuration settings,
      String obstacle) {
    try {
      if (obstacle != null) {
        throw new Format.Unknown(obstacle);
      }
      if (!settings.getBoolean(Format.SWITCH, true)) {
        throw new Format.Unknown(Format.SWITCH + " is false");
      }
      if (!MemoryShares.class.getName().equals(settings.get(TezConfiguration.TEZ_TASK_SCALE_MEMORY_ALLOCATOR_CLASS))) {
        throw new Format.Unknown("its own memory allocator would not know our classes");
      }
      TezUtils.createConfFromByteString(descriptor.getTezUserPayload().getUserPayload())
          .forEach(entry -> settings.set(entry.getKey(), entry.getValue()));
      Format format = Format.of(settings);
      descriptor.setClassName(ours);
      LOG.info("Edge {} is native, with the order {} and the codec {}", end, format.order(), format.codec());
    } catch (IOException e) {
      LOG.info("Edge {} is Tez's own, since {}", end, e.getMessage());
    }
  }
}
