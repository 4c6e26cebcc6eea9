/**
 * Delegation tokens, as the processes that run users' code see them. They have no Kerberos login: they ask the keeper
 * of the package {@code kerberos} for tokens, and have it renew and cancel those.
 */
package io.tezoperator.tokens;
