package io.tezoperator.sinks;

/**
 * Makes a sink whole or absent. An attempt writes where no reader looks, and its Publication puts all sinks in place
 * only once the whole DAG has succeeded.
 */
