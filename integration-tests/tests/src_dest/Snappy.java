import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.SnappyCodec;

/** With Hadoop's codec, decompresses the first file into the second, and compresses that into the third. */
public class Snappy {
  public static void main(String[] args) throws IOException {
    SnappyCodec codec = new SnappyCodec();
    codec.setConf(new Configuration(false));
    try (InputStream in = codec.createInputStream(new FileInputStream(args[0]))) {
      Files.copy(in, Paths.get(args[1]));
    }
    try (OutputStream out = codec.createOutputStream(new FileOutputStream(args[2]))) {
      // One long write gives a block of several chunks, as in S3DistCp's output.
      out.write(Files.readAllBytes(Paths.get(args[1])));
    }
  }
}
