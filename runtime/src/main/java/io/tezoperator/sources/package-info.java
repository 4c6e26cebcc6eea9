package io.tezoperator.sources;

/**
 * Finds and reads a source's files whatever their names, and names the file when one cannot be read.
 */
