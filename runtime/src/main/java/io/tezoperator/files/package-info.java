package io.tezoperator.files;

/**
 * The files that tasks need. Each is stored once under the hash of its content, which is also how workers ask for it.
 */
