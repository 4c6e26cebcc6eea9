import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Writes the word counts' inputs into a folder, each beside the counts that it must give. */
public final class Words {
  private static final int VOCABULARY = 50_000;

  private Words() {}

  public static void main(String[] arguments) throws IOException {
    Path folder = Files.createDirectories(Path.of(arguments[0]));
    for (int megabytes : new int[] {100, 1000}) {
      if (!Files.exists(folder.resolve(megabytes + ".counts"))) {
        Map<String, Long> counts = write(folder.resolve(megabytes + ".txt"), megabytes * 1_000_000L);
        Files.write(folder.resolve(megabytes + ".counts"),
            counts.entrySet().stream().map(entry -> entry.getKey() + "\t" + entry.getValue()).sorted().toList());
      }
    }
  }

  /** Twelve words to a line, with a fixed seed and roughly Zipf's frequencies. */
  private static Map<String, Long> write(Path file, long size) throws IOException {
    Random random = new Random(42);
    String[] words = new String[VOCABULARY];
    for (int i = 0; i < VOCABULARY; i++) {
      int[] letters = random.ints(3 + random.nextInt(8), 'a', 'z' + 1).toArray();
      words[i] = new String(letters, 0, letters.length);
    }
    Map<String, Long> counts = new HashMap<>();
    try (Writer text = Files.newBufferedWriter(file)) {
      for (long written = 0, number = 1; written < size; number++) {
        String word = words[(int) Math.pow(VOCABULARY, random.nextDouble()) - 1];
        counts.merge(word, 1L, Long::sum);
        text.append(word).append(number % 12 == 0 ? '\n' : ' ');
        written += word.length() + 1;
      }
    }
    return counts;
  }
}
