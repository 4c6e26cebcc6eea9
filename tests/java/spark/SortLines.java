import org.apache.spark.api.java.JavaSparkContext;

/** Arguments: the folder to read, and the one to write. */
public final class SortLines {
  private SortLines() {}

  public static void main(String[] arguments) {
    try (JavaSparkContext spark = new JavaSparkContext()) {
      spark.textFile(arguments[0]).sortBy(line -> line, true, 1).saveAsTextFile(arguments[1]);
    }
  }
}
