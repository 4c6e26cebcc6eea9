package io.tezoperator.tokens;

import java.io.IOException;

/** A login or a request for a token has failed. The message names the cause for the user. */
public final class KerberosFailure extends IOException {
  private static final long serialVersionUID = 1L;

  public KerberosFailure(String message) {
    super(message);
  }
}
