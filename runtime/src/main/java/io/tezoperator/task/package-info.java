package io.tezoperator.task;

/**
 * What runs in a task JVM before and around Tez's own main class.
 */
