package io.tezoperator.kerberos;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.settings.LeftOut;
import io.tezoperator.settings.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.LoggerFactory;

/** A local run's keeper, which is a thread, and acts with the ticket that the caller has from `kinit`. */
public final class CallersTicket {
  private static final String AUTHENTICATION = "hadoop.security.authentication";
  private static volatile Keeper keeper;

  private CallersTicket() {}

  /** Returns the config with Kerberos on, if it is asked for and there is a ticket. Work on local files needs none. */
  public static MasterConfig use(MasterConfig config, Path folder) throws IOException, Refusal {
    if (!config.getLocal() || !(config.hasKerberos() || Settings.siteAsksForKerberos(config))) {
      return config;
    }
    MasterConfig.Builder secured = config.toBuilder().putOwned(AUTHENTICATION, "kerberos");
    Configuration conf = new Settings(secured.build(), null).configuration();
    UserGroupInformation caller = find(conf);
    if (caller == null) {
      LeftOut.note("the session", "Kerberos", "there is no ticket in a file; get one with kinit");
      return secured.putOwned(AUTHENTICATION, "simple").build();
    }
    secured.setUser(caller.getShortUserName()).putOwned("yarn.resourcemanager.principal", caller.getUserName());
    secured.getKerberosBuilder().setPrincipal(caller.getUserName()).setIssues(true)
        .setSocket(Files.createDirectories(folder).resolve("keeper").toString());
    keeper = new Keeper(secured.getKerberos(), conf, () -> caller);
    keeper.start();
    return secured.build();
  }

  /** Cancels the run's tokens. */
  public static void stop() {
    if (keeper != null) {
      keeper.stop();
    }
  }

  private static UserGroupInformation find(Configuration conf) {
    try {
      UserGroupInformation.setConfiguration(conf);
      UserGroupInformation caller = UserGroupInformation.getUGIFromTicketCache(System.getenv("KRB5CCNAME"), null);
      return caller.hasKerberosCredentials() ? caller : null;
    } catch (IOException | IllegalArgumentException e) {
      LoggerFactory.getLogger(CallersTicket.class).info("Found no Kerberos ticket: {}", e.toString());
      return null;
    }
  }
}
