import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.SplittableRandom;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** MakeTree URI FILES BYTES: seeded random files, 100 to a directory. The same arguments give the same tree. */
public class MakeTree {
  public static void main(String[] args) throws Exception {
    Path root = new Path(args[0]);
    int files = Integer.parseInt(args[1]);
    long bytes = Long.parseLong(args[2]);
    Configuration conf = new Configuration();
    // By default the client sleeps 400 ms when a file cannot be closed at the first try.
    conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 2);
    conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 14);
    FileSystem fs = root.getFileSystem(conf);
    new ForkJoinPool(32).submit(() -> IntStream.range(0, files).parallel().forEach(n -> {
      byte[] buffer = new byte[(int) Math.min(bytes, 1 << 20)];
      SplittableRandom random = new SplittableRandom(n);
      try (FSDataOutputStream out = fs.create(new Path(root, "y" + n / 2000 + "/d" + n / 100 + "/part-" + n))) {
        for (long left = bytes; left > 0; left -= buffer.length) {
          random.nextBytes(buffer);
          out.write(buffer, 0, (int) Math.min(left, buffer.length));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    })).get();
  }
}
