package io.tezoperator.settings;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/** Variables that the old cluster's management tools would have filled in. A shell would fail on them. */
final class Placeholders {
  /** Ambari's own placeholder. YARN's, such as {{PWD}}, are in capitals. */
  static final Pattern AMBARI = Pattern.compile("\\{\\{ *[a-z][\\w.]* *}}");
  /** One such as ${hdp.version}. Without a dot it may be the shell's. */
  private static final Pattern VARIABLE = Pattern.compile("\\$\\{((?!env\\.)[\\w-]+\\.[\\w.-]+)}");

  private Placeholders() {}

  /** Returns the options or NAME=VALUE entries that have no such variable. */
  static List<String> without(String origin, List<String> entries, Predicate<String> isDefined) {
    List<String> kept = new ArrayList<>();
    for (String entry : entries) {
      boolean isUnset = AMBARI.matcher(entry).find()
          || VARIABLE.matcher(entry).results().anyMatch(variable -> !isDefined.test(variable.group(1)));
      if (isUnset) {
        LeftOut.note(origin, entry.split("=")[0].trim(), "nothing here fills in its variable");
      } else {
        kept.add(entry);
      }
    }
    return kept;
  }
}
