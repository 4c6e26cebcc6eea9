package io.tezoperator.submit;

/** A DAG that cannot run as it is written. Thrown before anything of the user's is touched. */
public final class Refusal extends Exception {
  private static final long serialVersionUID = 1L;
  private final String reason;

  public Refusal(String reason, String message) {
    super(message);
    this.reason = reason;
  }

  /** One word, for status.reason. */
  public String reason() {
    return reason;
  }
}
