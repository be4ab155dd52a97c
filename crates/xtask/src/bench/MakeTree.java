import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.SplittableRandom;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * MakeTree URI FILES BYTES EXTENSION: seeded random files, 100 to a directory. With the extension .gz they hold
 * compressed letters. The same arguments give the same tree.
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
          out.write(buffer, 0, (int) Math.min(left, buffer.length));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    })).get();
  }
}
