package io.tezoperator.shuffle;

import java.io.IOException;

/**
 * Remembers that a step has failed with records in its hands. Those records are gone, and the caller may have swallowed
 * the exception, as Tez's fetchers and many users' mappers do. So all later steps fail too.
 */
final class FirstFailure {
  interface Step {
    void run() throws IOException;
  }

  private volatile Throwable failure;

  /** Runs the step, unless an earlier one has failed. */
  void guard(Step step) throws IOException {
    if (failure != null) {
      throw new IOException("records were lost in an earlier failure: " + failure.getMessage(), failure);
    }
    try {
      step.run();
    } catch (IOException | RuntimeException | Error e) {
      failure = e;
      throw e;
    }
  }
}
