/**
 * A standby's task JVM, and what its rehearsal shares with the master's. A rehearsal runs tasks that do nothing, so
 * that Tez's and Hadoop's code is loaded and compiled when a client comes. It runs only the image's code.
 */
package io.tezoperator.rehearsal;
