package io.tezoperator.shuffle;

import io.tezoperator.task.PosixLocalFileSystem;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.common.TezUtils;
import org.apache.tez.common.counters.TezCounters;
import org.apache.tez.common.security.JobTokenIdentifier;
import org.apache.tez.common.security.JobTokenSecretManager;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.api.MemoryUpdateCallback;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.api.events.CompositeDataMovementEvent;
import org.apache.tez.runtime.api.events.DataMovementEvent;
import org.apache.tez.runtime.api.impl.ExecutionContextImpl;
import org.apache.tez.runtime.library.api.KeyValuesReader;
import org.apache.tez.runtime.library.api.KeyValuesWriter;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.input.NativeOrderedInput;
import org.apache.tez.runtime.library.input.OrderedGroupedKVInput;
import org.apache.tez.runtime.library.output.OrderedPartitionedKVOutput;
import org.apache.tez.runtime.library.partitioner.HashPartitioner;

/** Real outputs and inputs of one edge, Tez's or ours, with no task around them. Readers find the files on disk. */
final class TestEdge {
  final Configuration conf = new Configuration();
  final TezCounters written = new TezCounters();
  final TezCounters read = new TezCounters();
  private final Path folder;
  private final int partitions;
  private final long budget;
  private final List<List<Event>> eventsByWriter = new ArrayList<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();

  TestEdge(Path folder, int partitions, long budget) {
    this.folder = folder;
    this.partitions = partitions;
    this.budget = budget;
    conf.setInt("tez.runtime.io.sort.mb", 1);
    conf.set("fs.file.impl", PosixLocalFileSystem.class.getName());
    conf.set(TezRuntimeConfiguration.TEZ_RUNTIME_PARTITIONER_CLASS, HashPartitioner.class.getName());
  }

  void write(boolean isNative, List<Map.Entry<Writable, Writable>> records) throws Exception {
    List<Event> events = new ArrayList<>();
    eventsByWriter.add(events);
    OutputContext context = context(OutputContext.class, "writer" + eventsByWriter.size(), written, events);
    OrderedPartitionedKVOutput output =
        isNative ? new NativeOrderedOutput(context, partitions) : new OrderedPartitionedKVOutput(context, partitions);
    output.initialize();
    output.start();
    KeyValuesWriter writer = output.getWriter();
    for (Map.Entry<Writable, Writable> record : records) {
      writer.write(record.getKey(), record.getValue());
    }
    events.addAll(output.close());
  }

  /** Each key with its values in sorted order, since Tez promises none. */
  List<String> read(boolean isNative, int partition) throws Exception {
    InputContext context = context(InputContext.class, "reader" + partition + isNative, read, null);
    int writers = eventsByWriter.size();
    OrderedGroupedKVInput input =
        isNative ? new NativeOrderedInput(context, writers) : new OrderedGroupedKVInput(context, writers);
    input.initialize();
    input.start();
    try {
      for (int writer = 0; writer < writers; writer++) {
        for (Event event : eventsByWriter.get(writer)) {
          if (event instanceof CompositeDataMovementEvent all) {
            input.handleEvents(List.of(DataMovementEvent.create(partition, writer, 0, all.getUserPayload())));
          }
        }
      }
      List<String> groups = new ArrayList<>();
      for (KeyValuesReader reader = input.getReader(); reader.next();) {
        List<String> values = new ArrayList<>();
        reader.getCurrentValues().forEach(value -> values.add(value.toString()));
        Collections.sort(values);
        groups.add(reader.getCurrentKey() + "=" + values);
      }
      return groups;
    } finally {
      input.close();
    }
  }

  private <T> T context(Class<T> type, String name, TezCounters counters, List<Event> events) throws IOException {
    DataOutputBuffer token = new DataOutputBuffer();
    new Token<>(new JobTokenIdentifier(new Text("job")), new JobTokenSecretManager(conf)).write(token);
    Map<String, Object> answers = new HashMap<>(Map.of("getUniqueIdentifier", "attempt_" + name,
        "getCounters", counters, "getWorkDirs", new String[] {folder.toString()}, "getContainerConfiguration", conf,
        "getUserPayload", TezUtils.createUserPayloadFromConf(new Configuration(false)),
        "getTotalMemoryAvailableToTask", 3 * budget, "getApplicationId", ApplicationId.newInstance(1, 1),
        "getExecutionContext", new ExecutionContextImpl("here"), "createTezFrameworkExecutorService", threads));
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, given) -> {
      Class<?> result = method.getReturnType();
      switch (method.getName()) {
        case "requestInitialMemory" -> ((MemoryUpdateCallback) given[1]).memoryAssigned(budget);
        case "sendEvents" -> ((List<?>) given[0]).forEach(event -> events.add((Event) event));
        case "getServiceProviderMetaData" -> answers.put(method.getName(), ByteBuffer.allocate(4).putInt(0, 1));
        case "getServiceConsumerMetaData" -> answers.put(method.getName(), ByteBuffer.wrap(token.getData()));
        case "getStatisticsReporter" -> answers.put(method.getName(),
            Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {result}, (reporter, call, numbers) -> null));
        default -> { }
      }
      return answers.getOrDefault(method.getName(), result == String.class ? "name" : result == int.class ? 1 : null);
    }));
  }
}
