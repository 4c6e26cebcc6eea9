/**
 * Runs a MapReduce job's tasks with Hadoop's own MapTask and ReduceTask, inside Tez's tasks. Tez has a MapReduce layer
 * too, but it drops side files and ignores grouping comparators, among other differences. Here readers, writers,
 * committers, contexts and grouping are the very code that runs on YARN. Only the shuffle is Tez's, through the two
 * plugins that Hadoop has for that.
 */
package io.tezoperator.mapreduce;
