package io.tezoperator.steps;

import java.util.ArrayList;
import java.util.List;

/** Hive's URLs: `jdbc:hive2://HOSTS/DATABASE;SESSION?SETTINGS#VARIABLES`, where each part but the first is optional. */
public final class JdbcUrls {
  private JdbcUrls() {}

  /** The driver refuses a second `auth`, and takes all before the first slash for the hosts. */
  public static String withDelegationToken(String url) {
    String start = url.split("[?#]", 2)[0];
    List<String> parts = new ArrayList<>(List.of(start.split(";")));
    parts.removeIf(part -> part.startsWith("auth="));
    if (parts.get(0).indexOf('/', parts.get(0).indexOf("//") + 2) < 0) {
      parts.set(0, parts.get(0) + "/");
    }
    return String.join(";", parts) + ";auth=delegationToken" + url.substring(start.length());
  }
}
