import java.io.File;
import java.io.IOException;
import org.apache.hadoop.hive.ql.exec.UDF;
import org.apache.hadoop.hive.ql.udf.UDFType;

/** A function that leaves the file NAME.reached, and returns its number once there is a file NAME. */
@UDFType(deterministic = false)
@SuppressWarnings("deprecation") // Most functions in use still extend this class.
public final class Gate extends UDF {
  public int evaluate(int number, String name) throws IOException, InterruptedException {
    new File(name + ".reached").createNewFile();
    while (!new File(name).exists()) {
      Thread.sleep(50);
    }
    return number;
  }
}
