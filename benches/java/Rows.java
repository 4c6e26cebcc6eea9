import java.io.IOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.zip.CRC32;

/** Writes the inputs of the sorts and of the join into a folder: lines of a key, a tab and a value. */
public final class Rows {
  private static final int FILES = 8;

  private Rows() {}

  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    Random random = new Random(42);
    write(folder.resolve("unique"), 20_000_000, i -> key(i) + "\t" + filler(random, 90));
    // Every fourth key of the smaller side is in the larger one too.
    write(folder.resolve("left"), 7_500_000, i -> key(i) + filler(new Random(i), 89));
    write(folder.resolve("right"), 2_500_000, i -> key(i % 4 == 0 ? i : i + 7_500_000) + filler(new Random(i), 89));
    write(folder.resolve("shared-prefix"), 1_000_000, i -> key(i % 4) + "p".repeat(180) + key(i) + "\tv");
    write(folder.resolve("sorted"), 2_000_000, i -> String.format("%010d\t", i) + filler(random, 90));
    write(folder.resolve("huge-values"), 100, i -> key(i) + "\t" + filler(random, 2_000_000));
    write(folder.resolve("tiny"), 1_000, i -> key(i) + "\tv");
  }

  /** Ten letters, which differ for each number and look random. */
  private static String key(long number) {
    long mixed = number * 0x9E3779B97F4A7C15L & (1L << 40) - 1;
    char[] letters = new char[10];
    for (int i = 0; i < letters.length; i++) {
      letters[i] = (char) ('a' + (mixed >> 36 - 4 * i & 15));
    }
    return new String(letters);
  }

  /** Runs of equal letters, as TeraGen has them, so that a codec has something to do. */
  private static String filler(Random random, int length) {
    StringBuilder text = new StringBuilder();
    while (text.length() < length) {
      text.append(String.valueOf((char) ('A' + random.nextInt(26))).repeat(4));
    }
    return text.substring(0, length);
  }

  /** The same for the same lines in any order. */
  static long digest(String line) {
    CRC32 sum = new CRC32();
    sum.update(line.getBytes(StandardCharsets.UTF_8));
    return sum.getValue();
  }

  private static void write(Path folder, int rows, IntFunction<String> row) throws IOException {
    Path done = Files.createDirectories(folder).resolve("_digest");
    if (Files.exists(done)) {
      return;
    }
    long digest = 0;
    for (int file = 0; file < FILES; file++) {
      try (Writer text = Files.newBufferedWriter(folder.resolve("part-" + file))) {
        for (int i = rows * file / FILES; i < rows * (file + 1) / FILES; i++) {
          String line = row.apply(i);
          digest += digest(line);
          text.append(line).append('\n');
        }
      }
    }
    Files.writeString(done, Long.toString(digest));
  }
}
