package io.tezoperator.common;

/** A DAG that cannot run or publish as it is written. Nothing of the user's has been touched by that step. */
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
