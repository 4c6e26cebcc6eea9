package io.tezoperator.kerberos;

import io.tezoperator.proto.HiveService;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;

/** A metastore's or a HiveServer2's tokens. The numbers are the field ids of their Thrift definitions. */
record HiveIssuer(HiveService service) implements Issuer {
  /** HiveServer2 does not say when a token expires. Its default is a day after the last renewal. */
  private static final long ASSUMED_LIFE_MILLIS = 20 * 60_000;
  private static final int PROTOCOL_V6 = 5;

  Text alias() {
    return new Text("hive:" + service.getHost() + ":" + service.getPort());
  }

  Token<?> addToken(Credentials tokens) throws IOException {
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    Object encoded = service.getIsMetastore() ? callMetastore("get_delegation_token", user, user)
        : callServer("GetDelegationToken", user, user).get(2);
    Token<?> token = new Token<>();
    token.decodeFromUrlString(ThriftConnection.text(encoded));
    // Hive's clients look for these names unless they are told others.
    token.setService(new Text(service.getIsMetastore() ? "" : "hiveserver2ClientToken"));
    tokens.addToken(alias(), token);
    return token;
  }

  @Override
  public long renew(Token<?> token) throws IOException {
    if (service.getIsMetastore()) {
      return (Long) callMetastore("renew_delegation_token", token.encodeToUrlString());
    }
    callServer("RenewDelegationToken", token.encodeToUrlString());
    return System.currentTimeMillis() + ASSUMED_LIFE_MILLIS;
  }

  @Override
  public void cancel(Token<?> token) throws IOException {
    if (service.getIsMetastore()) {
      callMetastore("cancel_delegation_token", token.encodeToUrlString());
    } else {
      callServer("CancelDelegationToken", token.encodeToUrlString());
    }
  }

  private Object callMetastore(String method, Object... arguments) throws IOException {
    try (ThriftConnection metastore = new ThriftConnection(service)) {
      return metastore.call(method, arguments);
    }
  }

  private Map<?, ?> callServer(String method, String... arguments) throws IOException {
    try (ThriftConnection server = new ThriftConnection(service)) {
      Object session = successful(server.call("OpenSession", ThriftConnection.struct(List.of(PROTOCOL_V6)))).get(3);
      try {
        List<Object> request = new ArrayList<>(List.of(session));
        request.addAll(List.of(arguments));
        return successful(server.call(method, ThriftConnection.struct(request)));
      } finally {
        server.call("CloseSession", ThriftConnection.struct(List.of(session)));
      }
    }
  }

  /** Each of HiveServer2's responses begins with a status, whose codes 0 and 1 stand for success. */
  private static Map<?, ?> successful(Object response) throws IOException {
    Map<?, ?> status = (Map<?, ?>) ((Map<?, ?>) response).get(1);
    if ((Integer) status.get(1) > 1) {
      throw new IOException(ThriftConnection.text(status.get(5)));
    }
    return (Map<?, ?>) response;
  }
}
