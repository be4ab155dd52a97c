package org.apache.hadoop.tools;

import java.util.List;
import org.apache.hadoop.fs.Path;

/**
 * The type in the constructor of {@link DistCp}, which Oozie cannot look up without it.
 *
 * <p>It has the methods that Hive 2 and 3 call, and keeps nothing: the arguments of {@link DistCp#run} replace the
 * options, as they do in Apache's class.
 */
public final class DistCpOptions {
  public enum FileAttribute {
    BLOCKSIZE
  }

  public DistCpOptions(List<Path> sources, Path target) {}

  public void setSyncFolder(boolean update) {}

  public void setSkipCRC(boolean skip) {}

  public void preserve(FileAttribute attribute) {}

  public static final class Builder {
    private final DistCpOptions options;

    public Builder(List<Path> sources, Path target) {
      options = new DistCpOptions(sources, target);
    }

    public Builder withSyncFolder(boolean update) {
      return this;
    }

    public Builder withDeleteMissing(boolean delete) {
      return this;
    }

    public Builder withCRC(boolean skip) {
      return this;
    }

    public Builder preserve(FileAttribute attribute) {
      return this;
    }

    public DistCpOptions build() {
      return options;
    }
  }
}
