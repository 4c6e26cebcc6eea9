package io.tezoperator.sources;

import java.io.IOException;

/** A source that exists, but of which some rows could not be read. The message names the file. */
public final class UnreadableSource extends IOException {
  private static final long serialVersionUID = 1L;

  public UnreadableSource(String message) {
    super(message);
  }
}
