package com.example;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.apache.tez.mapreduce.processor.SimpleMRProcessor;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.ProcessorContext;
import org.apache.tez.runtime.api.events.CustomProcessorEvent;
import org.apache.tez.runtime.library.api.KeyValueReader;
import org.apache.tez.runtime.library.api.KeyValueWriter;

/** Gets every word, and counts the share of them that its vertex manager assigns to it. */
public final class CountShare extends SimpleMRProcessor {
  private final CompletableFuture<ByteBuffer> assignment = new CompletableFuture<>();

  public CountShare(ProcessorContext context) {
    super(context);
  }

  @Override
  public void handleEvents(List<Event> events) {
    events.forEach(event -> assignment.complete(((CustomProcessorEvent) event).getPayload()));
  }

  @Override
  public void run() throws Exception {
    ByteBuffer share = assignment.get();
    int own = share.getInt();
    int shares = share.getInt();
    Map<String, Integer> counts = new TreeMap<>();
    KeyValueReader words = (KeyValueReader) getInputs().get("Words").getReader();
    while (words.next()) {
      String word = words.getCurrentKey().toString();
      if (Math.floorMod(word.hashCode(), shares) == own) {
        counts.merge(word, 1, Integer::sum);
      }
    }
    KeyValueWriter writer = (KeyValueWriter) getOutputs().get("Output").getWriter();
    for (Map.Entry<String, Integer> count : counts.entrySet()) {
      writer.write(count.getKey(), count.getValue());
    }
  }
}
