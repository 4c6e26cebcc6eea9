package io.tezoperator.seam;

/**
 * YARN's part, played inside the master. Tez's own scheduler asks the Allocator for containers and the Launcher to
 * start them, and both answer from the WorkerPool of attached worker pods.
 *
 * <p>The operator names classes of this package in the settings of every master, also of one whose session pins an
 * earlier image. So the package and those classes keep their names.
 */
