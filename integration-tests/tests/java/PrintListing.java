import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.tools.CopyListingFileStatus;

/** Prints listings as Hadoop's own reader sees them: a line for each record, and an empty one after each file. */
public final class PrintListing {
  private PrintListing() {}

  public static void main(String[] files) throws IOException {
    Configuration conf = new Configuration();
    for (String file : files) {
      try (SequenceFile.Reader reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(new Path(file)))) {
        Text key = new Text();
        CopyListingFileStatus status = new CopyListingFileStatus();
        while (reader.next(key, status)) {
          System.out.println(key + " " + describe(status));
        }
      }
      System.out.println();
    }
  }

  private static String describe(CopyListingFileStatus status) {
    StringBuilder line = new StringBuilder();
    line.append(status.getPath()).append(' ').append(status.getOwner()).append(':').append(status.getGroup());
    line.append(' ').append(status.getPermission()).append(" mtime=").append(status.getModificationTime());
    if (status.isDirectory()) {
      line.append(" dir");
    } else {
      line.append(" length=").append(status.getLen());
      line.append(" blocks=").append(status.getReplication()).append('x').append(status.getBlockSize());
    }
    if (status.isSplit()) {
      line.append(" split");
    }
    return line.toString();
  }
}
