package io.tezoperator.client;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tezoperator.trust.NamedServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.Base64;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Calls the operator over HTTPS. Every call is safe to repeat, and is repeated while the operator is away. */
class Gateway {
  static final ObjectMapper JSON = new ObjectMapper();
  private static final int CONNECT_MILLIS = 5_000;
  private static final int READ_MILLIS = 30_000;
  private static final long RETRY_MILLIS = 500;

  private final Configuration conf;
  private SSLSocketFactory sockets;

  Gateway(Configuration conf) {
    this.conf = conf;
  }

  JsonNode call(ApplicationId id, String verb, JsonNode body) throws YarnException, IOException {
    return call("applications/" + id + "/" + verb, body);
  }

  /** The applications that this client may see. */
  JsonNode list() throws YarnException, IOException {
    return call("applications", JSON.createObjectNode());
  }

  private JsonNode call(String path, JsonNode body) throws YarnException, IOException {
    String url = required("gateway") + "/v1/namespaces/" + required("namespace") + "/" + path;
    long giveUp = System.nanoTime() + conf.getLong("tez.operator.gateway.patience.secs", 300) * 1_000_000_000L;
    while (true) {
      try {
        return post(url, body);
      } catch (IOException e) {
        if (System.nanoTime() - giveUp > 0 || e.getCause() instanceof CertificateException) {
          throw new YarnException("cannot reach tez-operator at " + required("gateway") + ": " + e, e);
        }
      }
      try {
        Thread.sleep(RETRY_MILLIS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new InterruptedIOException("interrupted while waiting for tez-operator");
      }
    }
  }

  private JsonNode post(String url, JsonNode body) throws YarnException, IOException {
    HttpsURLConnection connection = (HttpsURLConnection) URI.create(url).toURL().openConnection(Proxy.NO_PROXY);
    connection.setSSLSocketFactory(sockets());
    connection.setConnectTimeout(CONNECT_MILLIS);
    connection.setReadTimeout(READ_MILLIS);
    connection.setRequestProperty("Authorization", "Bearer " + token());
    connection.setRequestProperty("Content-Type", "application/json");
    connection.setDoOutput(true);
    try (OutputStream request = connection.getOutputStream()) {
      request.write(JSON.writeValueAsBytes(body));
    }
    int status = connection.getResponseCode();
    try (InputStream reply = status == 200 ? connection.getInputStream() : connection.getErrorStream()) {
      if (status == 200) {
        return JSON.readTree(reply);
      }
      String message = "tez-operator: " + (reply == null ? status : JSON.readTree(reply).path("message").asText());
      if (status >= 500) {
        throw new IOException(message);
      }
      throw status == 404 ? new ApplicationNotFoundException(message) : new YarnException(message);
    }
  }

  /** Read for every call, since the kubelet replaces it before it expires. */
  private String token() throws YarnException {
    String file = conf.getTrimmed("tez.operator.token.file", "/var/run/secrets/tez-operator/token");
    try {
      return new String(Files.readAllBytes(Paths.get(file)), StandardCharsets.UTF_8).trim();
    } catch (IOException e) {
      throw new YarnException("cannot read " + file + ": mount a service account token for the audience "
          + "tez-operator there, or set tez.operator.token.file", e);
    }
  }

  private synchronized SSLSocketFactory sockets() throws YarnException, IOException {
    try {
      if (sockets == null) {
        KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
        trusted.load(null);
        trusted.setCertificateEntry("tez-operator", authority());
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(trusted);
        SSLContext tls = SSLContext.getInstance("TLS");
        tls.init(null, trust.getTrustManagers(), null);
        sockets = tls.getSocketFactory();
      }
      return sockets;
    } catch (GeneralSecurityException e) {
      throw new YarnException("this Java cannot speak TLS", e);
    }
  }

  X509Certificate authority() throws YarnException {
    try {
      return NamedServer.certificate(Base64.getMimeDecoder().decode(required("authority")));
    } catch (CertificateException | IllegalArgumentException e) {
      throw new YarnException("tez.operator.authority is not a certificate", e);
    }
  }

  private String required(String name) throws YarnException {
    String value = conf.getTrimmed("tez.operator." + name, "");
    if (value.isEmpty()) {
      throw new YarnException("tez.operator." + name + " is not set; `kubectl tez client-config` writes it");
    }
    return value;
  }
}
