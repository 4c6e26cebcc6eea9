package io.tezoperator.kerberos;

import com.google.common.base.Throwables;
import io.tezoperator.proto.KerberosConfig;
import io.tezoperator.tokens.KerberosFailure;
import java.io.File;
import java.io.IOException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.regex.Pattern;
import javax.security.auth.kerberos.KerberosPrincipal;
import javax.security.auth.kerberos.KeyTab;
import org.apache.hadoop.security.UserGroupInformation;

/** Logs in from the keytab, and says in plain words why that has failed. */
final class KeytabLogin implements Login {
  /** Java would try each KDC for 90 seconds. */
  private static final long PATIENCE_SECONDS = 20;
  private static final Pattern NO_KDC = Pattern.compile(
      "(?s).*(timed out|Unreachable|refused|Cannot locate KDC|UnknownHost|unreachable|No route).*");

  private final KerberosConfig config;
  private final ExecutorService thread = Executors.newSingleThreadExecutor();
  private Future<UserGroupInformation> attempt;
  private UserGroupInformation user;

  KeytabLogin(KerberosConfig config) {
    this.config = config;
  }

  @Override
  public UserGroupInformation user() throws KerberosFailure {
    try {
      return attempt().get(PATIENCE_SECONDS, TimeUnit.SECONDS);
    } catch (TimeoutException | InterruptedException e) {
      throw failure("the KDC has not answered for " + PATIENCE_SECONDS + " seconds");
    } catch (ExecutionException e) {
      throw failure(causeOf(e.getCause()));
    }
  }

  private synchronized Future<UserGroupInformation> attempt() {
    if (attempt == null || attempt.isDone()) {
      attempt = thread.submit(this::logIn);
    }
    return attempt;
  }

  private UserGroupInformation logIn() throws IOException {
    if (user == null) {
      KeyTab keytab = KeyTab.getUnboundInstance(new File(config.getKeytab()));
      if (keytab.getKeys(new KerberosPrincipal(config.getPrincipal())).length == 0) {
        throw new KerberosFailure("the keytab has no key for it, or is no keytab; `klist -k` lists what one has");
      }
      UserGroupInformation.loginUserFromKeytab(config.getPrincipal(), config.getKeytab());
      user = UserGroupInformation.getLoginUser();
    }
    user.checkTGTAndReloginFromKeytab();
    return user;
  }

  /** The numbers are the error codes of RFC 4120. */
  private static String causeOf(Throwable error) {
    if (error instanceof KerberosFailure) {
      return error.getMessage();
    }
    String detail = Throwables.getRootCause(error).toString();
    String all = Throwables.getCausalChain(error).toString();
    if (all.contains("(6)")) {
      return "the KDC does not know this principal";
    } else if (all.contains("(37)")) {
      return "clock skew: the KDC's clock and this node's are too far apart";
    } else if (all.contains("(24)") || all.contains("(31)") || all.contains("Checksum failed")) {
      return "the keytab is wrong: its key is not the one that the KDC has";
    }
    return NO_KDC.matcher(all).matches() ? "the KDC has not answered: " + detail : detail;
  }

  private KerberosFailure failure(String cause) {
    return new KerberosFailure("kerberos: cannot log in as " + config.getPrincipal() + ", since " + cause);
  }
}
