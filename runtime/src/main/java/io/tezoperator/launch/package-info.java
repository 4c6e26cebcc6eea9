package io.tezoperator.launch;

/**
 * Turns Tez's launch context into the script and files with which a worker starts a task JVM.
 */
