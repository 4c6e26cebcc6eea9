package io.tezoperator.mapreduce;

import java.util.List;
import org.apache.tez.runtime.api.AbstractLogicalOutput;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.api.Writer;

/** Stands for a job's output, so that the master runs its committer. Hadoop's task does all of the writing. */
public final class JobOutput extends AbstractLogicalOutput {
  public JobOutput(OutputContext context, int outputs) {
    super(context, outputs);
  }

  @Override
  public List<Event> initialize() {
    // Tez waits for every output's request.
    getContext().requestInitialMemory(0, null);
    return List.of();
  }

  @Override
  public void start() {}

  @Override
  public Writer getWriter() {
    throw new UnsupportedOperationException("Hadoop's task opens the job's output itself");
  }

  @Override
  public void handleEvents(List<Event> events) {}

  @Override
  public List<Event> close() {
    return List.of();
  }
}
