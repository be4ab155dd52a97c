import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.tools.CopyFilter;

/** Excludes the files whose names end in ".log". */
public final class NoLogsFilter extends CopyFilter {
  /** DistCp looks for this constructor. */
  public NoLogsFilter(Configuration conf) {}

  @Override
  public boolean shouldCopy(Path path) {
    return !path.getName().endsWith(".log");
  }
}
