package io.tezoperator.driver;

/**
 * The launcher in a driver's pod. It checks, prepares, starts the user's program in a JVM of its own, and reports once
 * how that ended.
 */
