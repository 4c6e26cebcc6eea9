/**
 * The work of `fs`, `notify` and `sql` steps, of lookouts, and of imported MapReduce actions. A driver's launcher does
 * what needs no code of the user's itself, and starts a JVM for the rest.
 */
package io.tezoperator.steps;
