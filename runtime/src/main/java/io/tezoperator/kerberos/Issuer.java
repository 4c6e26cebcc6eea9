package io.tezoperator.kerberos;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.token.Token;

/** The service that a token is from. */
interface Issuer {
  /** Returns when the token will expire. */
  long renew(Token<?> token) throws IOException, InterruptedException;

  void cancel(Token<?> token) throws IOException, InterruptedException;

  /** A token of Hadoop's names its service itself. */
  record OfHadoop(Configuration conf) implements Issuer {
    @Override
    public long renew(Token<?> token) throws IOException, InterruptedException {
      return token.renew(conf);
    }

    @Override
    public void cancel(Token<?> token) throws IOException, InterruptedException {
      token.cancel(conf);
    }
  }
}
