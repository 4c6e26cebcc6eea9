package io.tezoperator.shuffle;

import io.tezoperator.task.PosixLocalFileSystem;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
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
  /** Runs on whichever thread reports progress to the task. */
  volatile Runnable onProgress = () -> { };
  /** The progress of the last input that was read, before each of its keys. */
  final List<Float> progress = new ArrayList<>();
  final Token<JobTokenIdentifier> token =
      new Token<>(new JobTokenIdentifier(new Text("job")), new JobTokenSecretManager(conf));
  final Path folder;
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
    OrderedPartitionedKVOutput output = startOutput(isNative);
    KeyValuesWriter writer = output.getWriter();
    for (Map.Entry<Writable, Writable> record : records) {
      writer.write(record.getKey(), record.getValue());
    }
    eventsByWriter.get(eventsByWriter.size() - 1).addAll(output.close());
  }

  OrderedPartitionedKVOutput startOutput(boolean isNative) throws Exception {
    List<Event> events = new ArrayList<>();
    eventsByWriter.add(events);
    OutputContext context = context(OutputContext.class, "writer" + eventsByWriter.size(), written, events);
    OrderedPartitionedKVOutput output =
        isNative ? new NativeOrderedOutput(context, partitions) : new OrderedPartitionedKVOutput(context, partitions);
    output.initialize();
    output.start();
    return output;
  }

  List<String> read(boolean isNative, int partition) throws Exception {
    OrderedGroupedKVInput input = startInput(isNative, "reader" + partition + isNative, eventsByWriter.size());
    for (int writer = 0; writer < eventsByWriter.size(); writer++) {
      for (Event event : eventsByWriter.get(writer)) {
        if (event instanceof CompositeDataMovementEvent all) {
          input.handleEvents(List.of(DataMovementEvent.create(partition, writer, 0, all.getUserPayload())));
        }
      }
    }
    return readAll(input);
  }

  OrderedGroupedKVInput startInput(boolean isNative, String name, int sources) throws IOException {
    InputContext context = context(InputContext.class, name, read, new CopyOnWriteArrayList<>());
    OrderedGroupedKVInput input =
        isNative ? new NativeOrderedInput(context, sources) : new OrderedGroupedKVInput(context, sources);
    input.initialize();
    input.start();
    return input;
  }

  /** Each key with its values in sorted order, since Tez promises none. */
  List<String> readAll(OrderedGroupedKVInput input) throws Exception {
    progress.clear();
    try {
      List<String> groups = new ArrayList<>();
      for (KeyValuesReader reader = input.getReader(); reader.next();) {
        progress.add(input.getProgress());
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
    DataOutputBuffer tokenBytes = new DataOutputBuffer();
    token.write(tokenBytes);
    Map<String, Object> answers = new ConcurrentHashMap<>(Map.of("getUniqueIdentifier", "attempt_" + name,
        "getCounters", counters, "getWorkDirs", new String[] {folder.toString()}, "getContainerConfiguration", conf,
        "getUserPayload", TezUtils.createUserPayloadFromConf(new Configuration(false)),
        "getTotalMemoryAvailableToTask", 3 * budget, "getApplicationId", ApplicationId.newInstance(1, 1),
        "getExecutionContext", new ExecutionContextImpl("here"), "createTezFrameworkExecutorService", threads));
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, given) -> {
      Class<?> result = method.getReturnType();
      switch (method.getName()) {
        case "requestInitialMemory" -> ((MemoryUpdateCallback) given[1]).memoryAssigned(budget);
        case "notifyProgress" -> onProgress.run();
        case "sendEvents" -> ((List<?>) given[0]).forEach(event -> events.add((Event) event));
        case "getServiceProviderMetaData" -> answers.put(method.getName(), ByteBuffer.allocate(4).putInt(0, 1));
        case "getServiceConsumerMetaData" -> answers.put(method.getName(), ByteBuffer.wrap(tokenBytes.getData()));
        case "getStatisticsReporter" -> answers.put(method.getName(),
            Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {result}, (reporter, call, numbers) -> null));
        default -> { }
      }
      return answers.getOrDefault(method.getName(), result == String.class ? "name" : result == int.class ? 1 : null);
    }));
  }
}
