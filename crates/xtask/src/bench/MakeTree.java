import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.SplittableRandom;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * MakeTree URI FILES BYTES EXTENSION: seeded random files, 100 to a directory. With the extension .gz they hold
 * compressed letters, and with .log a web server's lines. The same arguments give the same tree.
 */
public class MakeTree {
  public static void main(String[] args) throws Exception {
    Path root = new Path(args[0]);
    int files = Integer.parseInt(args[1]);
    long bytes = Long.parseLong(args[2]);
    boolean isText = args[3].equals(".gz");
    Configuration conf = new Configuration();
    // By default the client sleeps 400 ms when a file cannot be closed at the first try.
    conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 2);
    conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 14);
    FileSystem fs = root.getFileSystem(conf);
    fs.setWriteChecksum(false);
    new ForkJoinPool(32).submit(() -> IntStream.range(0, files).parallel().forEach(n -> {
      byte[] buffer = new byte[(int) Math.min(bytes, 1 << 20)];
      SplittableRandom random = new SplittableRandom(n);
      Path file = new Path(root, "y" + n / 2000 + "/d" + n / 100 + "/part-" + n + args[3]);
      try (OutputStream out = isText ? new GZIPOutputStream(fs.create(file)) : fs.create(file)) {
        for (long left = bytes; left > 0; left -= buffer.length) {
          random.nextBytes(buffer);
          for (int i = 0; isText && i < buffer.length; i++) {
            buffer[i] = (byte) ('a' + (buffer[i] & 7));
          }
          if (args[3].equals(".log")) {
            fillWithLog(buffer, random);
          }
          out.write(buffer, 0, (int) Math.min(left, buffer.length));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    })).get();
  }

  private static void fillWithLog(byte[] buffer, SplittableRandom random) {
    String[] pages = {"/", "/cart", "/search?q=shoes", "/search?q=lamp", "/api/v2/orders", "/static/app.js", "/item"};
    String[] agents = {"Mozilla/5.0 (X11; Linux x86_64)", "Mozilla/5.0 (Windows NT 10.0; Win64)", "curl/8.5.0"};
    StringBuilder text = new StringBuilder();
    for (long time = 1_700_000_000_000L; text.length() < buffer.length; time += random.nextInt(50)) {
      text.append("198.51.100.").append(random.nextInt(256)).append(" user").append(random.nextInt(5000));
      text.append(' ').append(time).append(" \"GET ").append(pages[random.nextInt(pages.length)]);
      text.append(" HTTP/1.1\" ").append(random.nextInt(20) == 0 ? 404 : 200).append(' ').append(random.nextInt(90_000));
      text.append(" \"").append(agents[random.nextInt(agents.length)]).append("\"\n");
    }
    System.arraycopy(text.toString().getBytes(StandardCharsets.US_ASCII), 0, buffer, 0, buffer.length);
  }
}
