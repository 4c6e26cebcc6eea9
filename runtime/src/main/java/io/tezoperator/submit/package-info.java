package io.tezoperator.submit;

/**
 * Checks a submitted DAG and completes its plan. Everything is checked before anything is touched.
 */
