import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.tools.SimpleCopyListing;

/** A user's listing, kept off the tests' class path as one from -libjars is. */
public class NoLogs extends SimpleCopyListing {
  public NoLogs(Configuration conf, Credentials credentials) {
    super(conf, credentials);
    Objects.requireNonNull(conf.get("distcp.target.path.exists"));
  }

  @Override
  protected boolean shouldCopy(Path path) {
    return !path.getName().endsWith(".log");
  }
}
