package io.tezoperator.settings;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import java.io.IOException;

/** For `kubectl tez doctor`: prints what a master with the config on standard input would leave out or refuse. */
public final class Doctor {
  private Doctor() {}

  public static void main(String[] unused) throws IOException {
    try {
      new Settings(MasterConfig.parseFrom(System.in), null);
      LeftOut.notes().forEach(System.out::println);
    } catch (Refusal e) {
      System.out.println(e.getMessage());
      System.exit(2);
    }
  }
}
