package io.tezoperator.storage;

/**
 * Paths as a file system really has them, with links followed, and the guard that refuses to lose data.
 */
