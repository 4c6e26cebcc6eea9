package io.tezoperator.settings;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** What this process has left out of what came from YARN. The operator shows a master's list in one event. */
public final class LeftOut {
  private static final int MOST_NOTES = 50;
  private static final Set<String> NOTES = new LinkedHashSet<>();

  private LeftOut() {}

  /** A note names a setting or an option, and never its value, which may be a secret. */
  public static synchronized void note(String origin, String what, String why) {
    if (NOTES.size() < MOST_NOTES) {
      NOTES.add(origin + ": " + what + " (" + why + ")");
    }
  }

  public static synchronized List<String> notes() {
    return List.copyOf(NOTES);
  }
}
