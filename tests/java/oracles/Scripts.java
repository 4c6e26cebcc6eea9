package oracles;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.SqlScript;
import io.tezoperator.proto.SqlStep;
import io.tezoperator.steps.SqlReader;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hive.beeline.BeeLine;

/** Gives each script to Beeline and to an `sql` step's reader. Arguments: a file for the answers, and the scripts. */
public final class Scripts {
  private Scripts() {}

  public static void main(String[] arguments) throws Exception {
    RecordingDriver.register();
    Configuration conf = new Configuration();
    List<Object> answers = new ArrayList<>();
    for (String script : List.of(arguments).subList(1, arguments.length)) {
      RecordingDriver.STATEMENTS.clear();
      int code;
      try (BeeLine beeline = new BeeLine()) {
        String[] options = {"-u", RecordingDriver.URL, "-n", "u", "-p", "p", "--silent=true", "-f", script};
        code = beeline.begin(options, null);
      }
      answers.add(Map.of("code", code, "theirs", List.copyOf(RecordingDriver.STATEMENTS), "ours", ours(script, conf)));
    }
    new ObjectMapper().writeValue(new File(arguments[0]), answers);
  }

  private static Object ours(String script, Configuration conf) {
    SqlStep step = SqlStep.newBuilder().setFile(new File(script).toURI().toString()).build();
    try {
      return SqlReader.read(step, "", conf).getStatementsList().stream().map(SqlScript.Statement::getText).toList();
    } catch (Refusal e) {
      return e.getMessage();
    }
  }
}
