package io.tezoperator.logs;

/**
 * Keeps each DAG's logs in the session's logDirectory. A slow or failing store loses logs, and never holds up a
 * result.
 */
