package io.tezoperator.steps;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.SqlScript;
import io.tezoperator.proto.SqlStep;
import io.tezoperator.steps.Statements.Statement;
import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CodingErrorAction;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Reads all of an `sql` step's statements, also from the files that it includes, so that none runs before a fault. */
public final class SqlReader {
  private static final int MOST_BYTES = 8 << 20;
  private static final int MOST_FILES = 1000;
  private static final int DEEPEST = 10;
  private static final Pattern INCLUDE = Pattern.compile("(?is)(?:source|!run)\\s+(\\S.*)");
  /** Those without `!` are from Hive's own command line. */
  private static final Pattern QUIT = Pattern.compile("(?i)!(q|quit|exit|done)|quit|exit");
  private static final Pattern ONLY_PRINTS = Pattern.compile("(?i)!(brief|verbose|outputformat\\s.*|set\\s+("
      + "outputformat|showheader|headerinterval|showwarnings|shownestederrs|showelapsedtime|showdbinprompt|silent|"
      + "verbose|color|maxwidth|maxheight|maxcolumnwidth|truncatetable|incremental|nullemptystring|delimiterfordsv"
      + ")\\s.*)");
  private static final Pattern VARIABLE = Pattern.compile("\\$\\{(hivevar:|hiveconf:)?([^{}]*)}");
  private static final Pattern ASSIGNMENT = Pattern.compile("(?i)set\\s+(?:hivevar:|hiveconf:)?([^=\\s]+)\\s*=");

  private final SqlStep step;
  private final Configuration conf;
  private final SqlScript.Builder script = SqlScript.newBuilder();
  /** The variables that the script itself has set so far. */
  private final Set<String> assigned = new HashSet<>();
  private int bytesLeft = MOST_BYTES;
  private int filesLeft = MOST_FILES;
  private boolean hasQuit;

  private SqlReader(SqlStep step, Configuration conf) {
    this.step = step;
    this.conf = conf;
  }

  public static SqlScript read(SqlStep step, String workingDirectory, Configuration conf) throws Refusal {
    SqlReader reader = new SqlReader(step, conf);
    if (step.getFile().isEmpty()) {
      reader.add(step.getSource(), "", new Path(workingDirectory.isEmpty() ? "." : workingDirectory), 0);
    } else {
      Path file = new Path(step.getFile());
      reader.add(reader.text(file, "sql.file"), "", file.getParent(), 0);
    }
    return reader.script.setStep(step.toBuilder().clearSource()).build();
  }

  /** `name` goes before a line's number in messages. Included files start at `folder`, as they would in Beeline's. */
  private void add(String text, String name, Path folder, int depth) throws Refusal {
    List<Statement> statements;
    try {
      statements = Statements.of(text);
    } catch (IllegalArgumentException e) {
      throw new Refusal("InvalidScript", name + e.getMessage());
    }
    for (int i = 0; i < statements.size() && !hasQuit; i++) {
      String statement = statements.get(i).text();
      String place = name + "line " + statements.get(i).line();
      Matcher include = INCLUDE.matcher(statement);
      Matcher assignment = ASSIGNMENT.matcher(statement);
      if (include.matches()) {
        if (depth == DEEPEST || filesLeft-- == 0) {
          throw new Refusal("InvalidScript", place + ": a script can include " + MOST_FILES + " files, nested "
              + DEEPEST + " deep; does one include itself?");
        }
        Path file = included(folder, include.group(1), place);
        add(text(file, place), file.getName() + ", ", folder, depth + 1);
      } else if (QUIT.matcher(statement).matches()) {
        hasQuit = true;
      } else if (!statement.startsWith("!")) {
        script.addStatementsBuilder().setPlace(place).setText(statement);
      } else if (!ONLY_PRINTS.matcher(statement).matches()) {
        throw new Refusal("InvalidScript", place + ": `" + statement.split("\\s", 2)[0] + "` is a command of "
            + "Beeline's own, of which only !run, !quit and those that change what is printed work here");
      }
      if (assignment.lookingAt()) {
        assigned.add(assignment.group(1));
      }
    }
  }

  private Path included(Path folder, String written, String place) throws Refusal {
    StringBuilder name = new StringBuilder();
    Matcher variable = VARIABLE.matcher(written);
    while (variable.find()) {
      boolean isSetting = "hiveconf:".equals(variable.group(1));
      String value = (isSetting ? step.getSettingsMap() : step.getVariablesMap()).get(variable.group(2));
      if (value == null || assigned.contains(variable.group(2))) {
        throw new Refusal("InvalidScript", place + ": included files are read before the first statement, so "
            + variable.group() + " must come from the step's `variables` or `settings` alone");
      }
      variable.appendReplacement(name, Matcher.quoteReplacement(value));
    }
    try {
      return new Path(folder, variable.appendTail(name).toString());
    } catch (IllegalArgumentException e) {
      throw new Refusal("InvalidScript", place + ": `" + name + "` is not a path");
    }
  }

  private String text(Path file, String place) throws Refusal {
    try (InputStream content = FileSystems.of(file, conf).open(file)) {
      byte[] bytes = content.readNBytes(bytesLeft + 1);
      bytesLeft -= bytes.length;
      if (bytesLeft < 0) {
        throw new IOException("with it, the script is over " + (MOST_BYTES >> 20) + " MiB");
      }
      return StandardCharsets.UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE)
          .replaceWith(String.valueOf(Statements.UNREADABLE)).decode(ByteBuffer.wrap(bytes)).toString();
    } catch (IOException e) {
      throw new Refusal("FileNotReadable", place + ": cannot read " + file + ": " + e);
    }
  }
}
