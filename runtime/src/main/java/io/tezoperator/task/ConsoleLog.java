package io.tezoperator.task;

import org.apache.tez.common.TezContainerLogAppender;

/** Logs to standard error. Tez expects this type, and asks it for a new file for every task. */
public final class ConsoleLog extends TezContainerLogAppender {
  @Override
  public synchronized void activateOptions() {
    if (qw == null) {
      setWriter(createWriter(System.err));
    }
  }
}
