/**
 * YARN's part, played inside the master. Tez's own scheduler asks the Allocator for containers and the Launcher to
 * start them, and both answer from the WorkerPool of attached worker pods.
 */
package io.tezoperator.seam;
