package io.tezoperator.task;

import io.tezoperator.trust.NamedServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.cert.X509Certificate;
import javax.net.ssl.KeyManager;
import javax.net.ssl.TrustManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.security.ssl.KeyStoresFactory;
import org.apache.hadoop.security.ssl.SSLFactory;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.common.TezRuntimeUtils;

/** With `encryptShuffle`, has Tez's fetchers trust the workers of their own application, and nobody else. */
public final class ShuffleTrust extends Configured implements KeyStoresFactory {
  private static final Path CREDENTIALS = Path.of("/etc/tez-operator/credentials");

  private NamedServer workers;

  /** Tez keeps the first TLS settings that it is given. So these stay apart from those of HDFS and its key server. */
  static void install() {
    Configuration conf = new Configuration(false);
    conf.setBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL, true);
    conf.set(SSLFactory.KEYSTORES_FACTORY_CLASS_KEY, ShuffleTrust.class.getName());
    // The trust manager checks the name.
    conf.set(SSLFactory.SSL_HOSTNAME_VERIFIER_KEY, "ALLOW_ALL");
    conf.set(SSLFactory.SSL_ENABLED_PROTOCOLS_KEY, "TLSv1.3");
    TezRuntimeUtils.getHttpConnectionParams(conf);
  }

  @Override
  public void init(SSLFactory.Mode mode) throws IOException, GeneralSecurityException {
    X509Certificate authority = NamedServer.certificate(Files.readAllBytes(CREDENTIALS.resolve("ca.crt")));
    X509Certificate own = NamedServer.certificate(Files.readAllBytes(CREDENTIALS.resolve("worker.crt")));
    workers = new NamedServer(authority, own.getSubjectX500Principal().getName());
  }

  @Override
  public void destroy() {}

  @Override
  public KeyManager[] getKeyManagers() {
    return new KeyManager[0];
  }

  @Override
  public TrustManager[] getTrustManagers() {
    return new TrustManager[] {workers};
  }
}
