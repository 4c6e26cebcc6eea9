package io.tezoperator.kerberos;

import io.tezoperator.tokens.KerberosFailure;
import java.io.IOException;
import java.lang.reflect.UndeclaredThrowableException;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.security.UserGroupInformation;

/** Whom the keeper acts as. */
interface Login {
  /** Logs in, or in again, if that is due. */
  UserGroupInformation user() throws KerberosFailure;

  default <T> T run(PrivilegedExceptionAction<T> action) throws IOException {
    try {
      return user().doAs(action);
    } catch (UndeclaredThrowableException e) {
      throw new IOException(e.getCause());
    } catch (InterruptedException | RuntimeException e) {
      throw new IOException(e);
    }
  }
}
