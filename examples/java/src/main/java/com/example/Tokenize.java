package com.example;

import java.util.HashSet;
import java.util.Set;
import java.util.StringTokenizer;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.tez.runtime.api.LogicalOutput;
import org.apache.tez.runtime.api.ProcessorContext;
import org.apache.tez.runtime.library.api.KeyValueReader;
import org.apache.tez.runtime.library.api.KeyValueWriter;
import org.apache.tez.runtime.library.processor.SimpleProcessor;

/** Writes the words of its source, less those that a vertex named StopWords sends. */
public final class Tokenize extends SimpleProcessor {
  public Tokenize(ProcessorContext context) {
    super(context);
  }

  @Override
  public void run() throws Exception {
    Set<String> stopWords = new HashSet<>();
    if (getInputs().containsKey("StopWords")) {
      KeyValueReader words = (KeyValueReader) getInputs().get("StopWords").getReader();
      while (words.next()) {
        stopWords.add(words.getCurrentKey().toString());
      }
    }
    LogicalOutput output = getOutputs().values().iterator().next();
    KeyValueWriter writer = (KeyValueWriter) output.getWriter();
    KeyValueReader lines = (KeyValueReader) getInputs().get("Input").getReader();
    while (lines.next()) {
      StringTokenizer words = new StringTokenizer(lines.getCurrentValue().toString());
      while (words.hasMoreTokens()) {
        String word = words.nextToken();
        if (!stopWords.contains(word)) {
          writer.write(new Text(word), NullWritable.get());
        }
      }
    }
  }
}
