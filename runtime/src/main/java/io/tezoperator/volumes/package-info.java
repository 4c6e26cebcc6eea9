package io.tezoperator.volumes;

/** Shared volumes that are not quite POSIX. The client jar has this package too, so it keeps to Java 8. */
