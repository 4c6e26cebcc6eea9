package io.tezoperator.trust;

import java.io.ByteArrayInputStream;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.X509ExtendedTrustManager;

/**
 * Trusts one server: the one to which the operator's authority has given this name. Pods are called by address, so
 * Java's own check of the name does not apply. The dates do not count, since the name dies with its application, and a
 * worker keeps its first certificate for life.
 */
public final class NamedServer extends X509ExtendedTrustManager {
  private final X509Certificate authority;
  private final String subject;

  public NamedServer(X509Certificate authority, String subject) {
    this.authority = authority;
    this.subject = subject;
  }

  /** Takes PEM or DER. */
  public static X509Certificate certificate(byte[] encoded) throws CertificateException {
    return (X509Certificate) CertificateFactory.getInstance("X.509")
        .generateCertificate(new ByteArrayInputStream(encoded));
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String type) throws CertificateException {
    try {
      chain[0].verify(authority.getPublicKey());
    } catch (GeneralSecurityException e) {
      throw new CertificateException("the operator's authority has not signed this server's certificate", e);
    }
    if (!chain[0].getSubjectX500Principal().getName().equals(subject)) {
      throw new CertificateException("this server belongs to another application");
    }
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String type, Socket socket) throws CertificateException {
    checkServerTrusted(chain, type);
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String type, SSLEngine engine) throws CertificateException {
    checkServerTrusted(chain, type);
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String type) throws CertificateException {
    throw new CertificateException("only servers are trusted");
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String type, Socket socket) throws CertificateException {
    checkClientTrusted(chain, type);
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String type, SSLEngine engine) throws CertificateException {
    checkClientTrusted(chain, type);
  }

  @Override
  public X509Certificate[] getAcceptedIssuers() {
    return new X509Certificate[] {authority};
  }
}
