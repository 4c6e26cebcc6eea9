/**
 * The task JVM that starts ahead of its client's tasks, and what its rehearsal shares with the master's. A standby's
 * rehearsal runs tasks that do nothing, so that Tez's and Hadoop's code is loaded and compiled when a client comes.
 */
package io.tezoperator.rehearsal;
