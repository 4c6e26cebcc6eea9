/**
 * Tez's ordered edges on the Rust library of src/shuffle. Records are serialized, combined and fetched here, and
 * sorted, merged, compressed and written there. Files, events and counters are Tez's, so either end may be stock.
 */
package io.tezoperator.shuffle;
