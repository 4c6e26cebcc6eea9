package io.tezoperator.master;

/**
 * A session's master: Tez's own application master, with a gRPC service for the operator.
 *
 * <p>The Ledger admits one run at a time, knows each by its key, and keeps a result until the operator has
 * acknowledged it. So a submit is safe to repeat, and no result is lost while no operator runs. The DagRunner takes an
 * admitted run from its checks to its result.
 */
