package org.apache.hadoop.tools;

import static org.apache.hadoop.tools.DistCpOptionSwitch.*;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** A job's options, with the methods of both Apache DistCp 3.x and 2.10. */
public class DistCpOptions extends MutableOptions implements Cloneable {
  public static final int MAX_NUM_LISTSTATUS_THREADS = 40;
  public static final int maxNumListstatusThreads = MAX_NUM_LISTSTATUS_THREADS;

  private final Path target;

  /** Each is known to {@code -p} by its first letter. */
  public enum FileAttribute {
    REPLICATION, BLOCKSIZE, USER, GROUP, PERMISSION, CHECKSUMTYPE, ACL, XATTR, TIMES, ERASURECODINGPOLICY;

    public static FileAttribute getAttribute(char letter) {
      for (FileAttribute attribute : values()) {
        if (attribute.name().charAt(0) == Character.toUpperCase(letter)) {
          return attribute;
        }
      }
      throw new NoSuchElementException("No attribute for " + letter);
    }
  }

  DistCpOptions(Path target) {
    require(target != null, "no target is given");
    this.target = target;
  }

  public DistCpOptions(List<Path> sources, Path target) {
    this(target);
    require(sources != null && !sources.isEmpty(), "no source is given");
    sourcePaths = sources;
  }

  public DistCpOptions(Path listOfSources, Path target) {
    this(target);
    require(listOfSources != null, "no file of sources is given");
    flags.put(SOURCE_FILE_LISTING, Collections.singletonList(listOfSources.toString()));
  }

  public DistCpOptions(DistCpOptions other) {
    this(other.target);
    flags.putAll(other.flags);
    preserved.addAll(other.preserved);
    ownFlags.addAll(other.ownFlags);
    sourcePaths = other.sourcePaths == null ? null : new ArrayList<>(other.sourcePaths);
    preservesRawXattrs = other.preservesRawXattrs;
    targetExists = other.targetExists;
  }

  @Override
  protected DistCpOptions clone() {
    return new DistCpOptions(this);
  }

  private static void require(boolean holds, String problem) {
    if (!holds) {
      throw new IllegalArgumentException(problem);
    }
  }

  /** Applies what one flag implies for others. */
  DistCpOptions withImplications() {
    if (getBlocksPerChunk() > 0) {
      preserve(FileAttribute.BLOCKSIZE);
      turn(APPEND, false);
    } else {
      put(BLOCKS_PER_CHUNK, null);
    }
    return this;
  }

  interface PathFormat {
    String format(Path path) throws IOException;
  }

  /** The command line, without {@code -async}. A value is attached to its flag, so that none is taken for a flag. */
  List<String> arguments(List<Path> sources, PathFormat paths) throws IOException {
    List<String> args = new ArrayList<>(ownFlags);
    if (!preserved.isEmpty()) {
      args.add("-p" + preservedLetters());
    }
    for (DistCpOptionSwitch flag : flags.keySet()) {
      List<String> values = new ArrayList<>(flags.get(flag));
      values.replaceAll(value -> value == null ? "" : value);
      if (flag == SOURCE_FILE_LISTING || flag == WORK_PATH || flag == LOG_PATH || flag == TRACK_MISSING) {
        values.set(0, paths.format(path(flag)));
      }
      if (flag != BLOCKING && (flag != WORK_PATH || has(ATOMIC_COMMIT))) {
        args.add("-" + flag.getSwitch() + (values.isEmpty() ? "" : "=" + values.remove(0)));
        args.addAll(values);
      }
    }
    args.add("--");
    for (Path source : has(SOURCE_FILE_LISTING) ? Collections.<Path>emptyList() : sources) {
      args.add(paths.format(source));
    }
    args.add(paths.format(target));
    return args;
  }

  private DistCpOptions checked() {
    try {
      OptionsParser.check(arguments(sourcePaths, Path::toString));
      return this;
    } catch (IOException e) {
      throw new AssertionError("no file system is asked", e);
    }
  }

  /** Throws if the options would be illegal with this switch on or off. */
  public void validate(DistCpOptionSwitch flag, boolean isOn) {
    DistCpOptions changed = new DistCpOptions(this);
    if (!flag.takesValues() || !isOn) {
      changed.turn(flag, isOn);
    }
    changed.withoutDeleteUnderSnapshots().checked();
  }

  /** Hadoop 2.10 drops {@code -delete} beside {@code -diff}, which a {@link Builder} refuses. */
  DistCpOptions withoutDeleteUnderSnapshots() {
    DistCpOptions options = new DistCpOptions(this);
    options.turn(DELETE_MISSING, has(DELETE_MISSING) && !shouldUseSnapshotDiff());
    return options;
  }

  /** Apache's listing classes read the options from the configuration. */
  public void appendToConf(Configuration conf) {
    for (DistCpOptionSwitch flag : DistCpOptionSwitch.values()) {
      if ((!flag.takesValues() || flag == DIFF || flag == RDIFF) && flag != BLOCKING) {
        conf.setBoolean(flag.getConfigLabel(), has(flag));
      } else if (has(flag)
          && (flag == BANDWIDTH || flag == FILTERS || flag == TRACK_MISSING || flag == NUM_LISTSTATUS_THREADS)) {
        conf.set(flag.getConfigLabel(), get(flag, null));
      }
    }
    conf.set(PRESERVE_STATUS.getConfigLabel(), preservedLetters());
    conf.setInt(BLOCKS_PER_CHUNK.getConfigLabel(), getBlocksPerChunk());
    conf.setInt(COPY_BUFFER_SIZE.getConfigLabel(), getCopyBufferSize());
  }

  @Override
  public String toString() {
    String given = flags.keySet().stream().map(flag -> "-" + flag.getSwitch() + flags.get(flag))
        .collect(Collectors.joining(" "));
    return "DistCpOptions{flags=" + given + ", preserveStatus=" + preserved + ", sourcePaths=" + sourcePaths
        + ", targetPath=" + target + "}";
  }

  private String preservedLetters() {
    return preserved.stream().map(attribute -> attribute.name().substring(0, 1)).collect(Collectors.joining());
  }

  private Path path(DistCpOptionSwitch flag) {
    return has(flag) ? new Path(get(flag, null)) : null;
  }

  private int number(DistCpOptionSwitch flag, int ifNotPositive) {
    int number = Integer.parseInt(get(flag, "0"));
    return number > 0 ? number : ifNotPositive;
  }

  private String snapshot(int index) {
    return shouldUseSnapshotDiff() ? flags.get(has(DIFF) ? DIFF : RDIFF).get(index) : null;
  }

  public List<Path> getSourcePaths() {
    return sourcePaths;
  }

  public Path getTrackPath() {
    return path(TRACK_MISSING);
  }

  public boolean shouldPreserve(FileAttribute attribute) {
    return preserved.contains(attribute);
  }

  public Path getSourceFileListing() {
    return path(SOURCE_FILE_LISTING);
  }

  public Path getTargetPath() {
    return target;
  }

  public Path getAtomicWorkPath() {
    return path(WORK_PATH);
  }

  public Path getLogPath() {
    return path(LOG_PATH);
  }

  public boolean shouldAtomicCommit() {
    return has(ATOMIC_COMMIT);
  }

  public boolean shouldSyncFolder() {
    return has(SYNC_FOLDERS);
  }

  public boolean shouldDeleteMissing() {
    return has(DELETE_MISSING);
  }

  public boolean shouldIgnoreFailures() {
    return has(IGNORE_FAILURES);
  }

  public boolean shouldOverwrite() {
    return has(OVERWRITE);
  }

  public boolean shouldAppend() {
    return has(APPEND);
  }

  public boolean shouldSkipCRC() {
    return has(SKIP_CRC);
  }

  public boolean shouldVerboseLog() {
    return has(VERBOSE_LOG);
  }

  public boolean shouldDirectWrite() {
    return has(DIRECT_WRITE);
  }

  public boolean shouldUseIterator() {
    return has(USE_ITERATOR);
  }

  public boolean shouldUpdateRoot() {
    return has(UPDATE_ROOT);
  }

  public boolean shouldBlock() {
    return !has(BLOCKING);
  }

  public boolean shouldUseDiff() {
    return has(DIFF);
  }

  public boolean shouldUseRdiff() {
    return has(RDIFF);
  }

  public boolean shouldUseSnapshotDiff() {
    return has(DIFF) || has(RDIFF);
  }

  public String getFromSnapshot() {
    return snapshot(0);
  }

  public String getToSnapshot() {
    return snapshot(1);
  }

  public String getFiltersFile() {
    return get(FILTERS, null);
  }

  public String getCopyStrategy() {
    return get(COPY_STRATEGY, "uniformsize");
  }

  public int getNumListstatusThreads() {
    return Math.min(number(NUM_LISTSTATUS_THREADS, 0), MAX_NUM_LISTSTATUS_THREADS);
  }

  public int getMaxMaps() {
    return has(MAX_MAPS) ? number(MAX_MAPS, 1) : 20;
  }

  public float getMapBandwidth() {
    return Float.parseFloat(get(BANDWIDTH, "0"));
  }

  public Set<FileAttribute> getPreserveAttributes() {
    return Collections.unmodifiableSet(preserved);
  }

  public int getBlocksPerChunk() {
    return number(BLOCKS_PER_CHUNK, 0);
  }

  public int getCopyBufferSize() {
    return number(COPY_BUFFER_SIZE, 8192);
  }

  public static class Builder {
    private final DistCpOptions options;

    public Builder(List<Path> sources, Path target) {
      options = new DistCpOptions(sources, target);
    }

    public Builder(Path listOfSources, Path target) {
      options = new DistCpOptions(listOfSources, target);
    }

    /** Throws an IllegalArgumentException for flags that do not go together. */
    public DistCpOptions build() {
      return new DistCpOptions(options).withImplications().checked();
    }

    public Builder withAtomicCommit(boolean isOn) {
      options.turn(ATOMIC_COMMIT, isOn);
      return this;
    }

    public Builder withSyncFolder(boolean isOn) {
      options.turn(SYNC_FOLDERS, isOn);
      return this;
    }

    public Builder withDeleteMissing(boolean isOn) {
      options.turn(DELETE_MISSING, isOn);
      return this;
    }

    public Builder withIgnoreFailures(boolean isOn) {
      options.turn(IGNORE_FAILURES, isOn);
      return this;
    }

    public Builder withOverwrite(boolean isOn) {
      options.turn(OVERWRITE, isOn);
      return this;
    }

    public Builder withAppend(boolean isOn) {
      options.turn(APPEND, isOn);
      return this;
    }

    public Builder withSkipCRC(boolean isOn) {
      options.turn(SKIP_CRC, isOn);
      return this;
    }

    public Builder withVerboseLog(boolean isOn) {
      options.turn(VERBOSE_LOG, isOn);
      return this;
    }

    public Builder withCRC(boolean isOn) {
      options.turn(SKIP_CRC, isOn);
      return this;
    }

    public Builder withDirectWrite(boolean isOn) {
      options.turn(DIRECT_WRITE, isOn);
      return this;
    }

    public Builder withUseIterator(boolean isOn) {
      options.turn(USE_ITERATOR, isOn);
      return this;
    }

    public Builder withUpdateRoot(boolean isOn) {
      options.turn(UPDATE_ROOT, isOn);
      return this;
    }

    public Builder withBlocking(boolean waits) {
      options.setBlocking(waits);
      return this;
    }

    public Builder withUseDiff(String from, String to) {
      options.setUseDiff(from, to);
      return this;
    }

    public Builder withUseRdiff(String from, String to) {
      options.setUseRdiff(from, to);
      return this;
    }

    public Builder withAtomicWorkPath(Path path) {
      options.setAtomicWorkPath(path);
      return this;
    }

    public Builder withFiltersFile(String file) {
      options.setFiltersFile(file);
      return this;
    }

    public Builder withLogPath(Path path) {
      options.setLogPath(path);
      return this;
    }

    public Builder withTrackMissing(Path path) {
      options.put(TRACK_MISSING, path);
      return this;
    }

    public Builder withCopyStrategy(String strategy) {
      options.setCopyStrategy(strategy);
      return this;
    }

    public Builder withMapBandwidth(float mibPerSecond) {
      options.put(BANDWIDTH, mibPerSecond);
      return this;
    }

    public Builder withNumListstatusThreads(int threads) {
      options.setNumListstatusThreads(threads);
      return this;
    }

    public Builder maxMaps(int maps) {
      options.setMaxMaps(maps);
      return this;
    }

    public Builder preserve(String letters) {
      options.set(PRESERVE_STATUS, Collections.singletonList(letters));
      return this;
    }

    public Builder preserve(FileAttribute attribute) {
      options.preserve(attribute);
      return this;
    }

    public Builder withBlocksPerChunk(int blocks) {
      options.setBlocksPerChunk(blocks);
      return this;
    }

    public Builder withCopyBufferSize(int bytes) {
      options.setCopyBufferSize(bytes);
      return this;
    }
  }
}
