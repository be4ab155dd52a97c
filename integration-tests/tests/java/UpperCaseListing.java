import java.util.Locale;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.tools.CopyListingFileStatus;
import org.apache.hadoop.tools.SimpleCopyListing;

/** Renames every entry to upper case, so names that differ only in case collide. */
public final class UpperCaseListing extends SimpleCopyListing {
  public UpperCaseListing(Configuration conf, Credentials credentials) {
    super(conf, credentials);
  }

  @Override
  protected Text getFileListingKey(Path root, CopyListingFileStatus status) {
    return new Text(super.getFileListingKey(root, status).toString().toUpperCase(Locale.ROOT));
  }
}
