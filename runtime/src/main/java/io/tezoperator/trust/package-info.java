/** Whom a TLS connection may lead to. The client jar has this package too, so it is written for Java 8. */
package io.tezoperator.trust;
