package io.tezoperator.tokens;

import com.google.protobuf.ByteString;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.delegation.AbstractDelegationTokenIdentifier;

/** Hadoop's credentials as bytes, and the age of a token. */
public final class Tokens {
  private Tokens() {}

  public static ByteString encode(Credentials credentials) throws IOException {
    ByteString.Output bytes = ByteString.newOutput();
    credentials.writeTokenStorageToStream(new DataOutputStream(bytes));
    return bytes.toByteString();
  }

  public static Credentials decode(ByteString bytes) throws IOException {
    Credentials credentials = new Credentials();
    if (!bytes.isEmpty()) {
      credentials.readTokenStorageStream(new DataInputStream(bytes.newInput()));
    }
    return credentials;
  }

  /** When the token will have had this share of its maximum age. That is never for a token that does not tell. */
  public static long timeAtAge(Token<?> token, double share) {
    try {
      if (token.decodeIdentifier() instanceof AbstractDelegationTokenIdentifier identifier
          && identifier.getMaxDate() > identifier.getIssueDate()) {
        return identifier.getIssueDate() + (long) (share * (identifier.getMaxDate() - identifier.getIssueDate()));
      }
      return Long.MAX_VALUE;
    } catch (IOException e) {
      return Long.MAX_VALUE;
    }
  }
}
