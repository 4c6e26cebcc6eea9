package io.tezoperator.kerberos;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.DriverConfig;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.settings.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ShutdownHookManager;

/** The keeper's container. Its argument is the pod's master.pb or driver.pb. */
public final class KeeperMain {
  private KeeperMain() {}

  public static void main(String[] arguments) throws IOException, Refusal {
    byte[] file = Files.readAllBytes(Path.of(arguments[0]));
    MasterConfig session =
        arguments[0].endsWith("driver.pb") ? DriverConfig.parseFrom(file).getSession() : MasterConfig.parseFrom(file);
    // A stock client's settings and a DAG's could name classes to load, so only the session's own count here.
    Configuration conf = new Settings(session, null).configuration();
    // Hadoop would wait a minute between logins, which is too long for a ticket that lasts a minute.
    conf.setInt("hadoop.kerberos.min.seconds.before.relogin", 1);
    UserGroupInformation.setConfiguration(conf);
    Keeper keeper = new Keeper(session.getKerberos(), conf, new KeytabLogin(session.getKerberos()));
    // Hadoop's own list of hooks runs this before it closes the file systems.
    ShutdownHookManager.get().addShutdownHook(keeper::stop, Integer.MAX_VALUE);
    keeper.start();
  }
}
