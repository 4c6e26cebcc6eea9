package io.tezoperator.common;

/**
 * Small things that every other package may use. This package uses none of them.
 */
