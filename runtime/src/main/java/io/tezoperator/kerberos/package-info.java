/**
 * The token keeper, which alone has a Kerberos login. In a pod it is a container of its own, and runs none of the
 * users' code. Its callers do run such code, so it takes no settings from them, only the URIs of file systems and
 * tokens to renew.
 */
package io.tezoperator.kerberos;
