package io.tezoperator.clients;

/**
 * What a master keeps for stock clients: what they launched it with, their leases, and their last result.
 */
