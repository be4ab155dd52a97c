package org.apache.hadoop.tools;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.tools.DistCpOptions.FileAttribute;

/** The options, and what a {@code CopyListing} of Hadoop 3 adds to them. */
public class DistCpContext {
  final DistCpOptions options;
  /** Null until a listing replaces the options' sources. */
  private List<Path> sourcePaths;
  private boolean preservesRawXattrs;
  private boolean targetExists = true;

  public DistCpContext(DistCpOptions options) {
    this.options = options;
  }

  List<String> arguments(Configuration conf) throws IOException {
    return options.withoutDeleteUnderSnapshots().arguments(getSourcePaths(), path -> toArgument(path, conf));
  }

  private static String toArgument(Path path, Configuration conf) throws IOException {
    // The program may have changed its file system's working directory.
    FileSystem fileSystem = path.isAbsolute() ? null : path.getFileSystem(conf);
    String text = (fileSystem == null ? path : fileSystem.makeQualified(path)).toString();
    // The parser trims paths, so a trailing slash protects the blanks at the end of a name.
    char last = text.charAt(text.length() - 1);
    return Character.isWhitespace(last) || Character.isSpaceChar(last) ? text + "/" : text;
  }

  public List<Path> getSourcePaths() {
    return sourcePaths != null ? sourcePaths : options.getSourcePaths();
  }

  public void setSourcePaths(List<Path> paths) {
    sourcePaths = paths;
  }

  public boolean shouldPreserveRawXattrs() {
    return preservesRawXattrs;
  }

  public void setPreserveRawXattrs(boolean isOn) {
    preservesRawXattrs = isOn;
  }

  public boolean isTargetPathExists() {
    return targetExists && options.getTargetPathExists();
  }

  public void setTargetPathExists(boolean exists) {
    targetExists = exists;
  }

  public void appendToConf(Configuration conf) {
    options.appendToConf(conf);
  }

  @Override
  public String toString() {
    return options + ", targetPathExists=" + isTargetPathExists();
  }

  public boolean shouldPreserve(FileAttribute attribute) {
    return options.shouldPreserve(attribute);
  }

  public boolean splitLargeFile() {
    return options.splitLargeFile();
  }

  public Path getSourceFileListing() {
    return options.getSourceFileListing();
  }

  public Path getTargetPath() {
    return options.getTargetPath();
  }

  public Path getAtomicWorkPath() {
    return options.getAtomicWorkPath();
  }

  public Path getLogPath() {
    return options.getLogPath();
  }

  public boolean shouldAtomicCommit() {
    return options.shouldAtomicCommit();
  }

  public boolean shouldSyncFolder() {
    return options.shouldSyncFolder();
  }

  public boolean shouldDeleteMissing() {
    return options.shouldDeleteMissing();
  }

  public boolean shouldIgnoreFailures() {
    return options.shouldIgnoreFailures();
  }

  public boolean shouldOverwrite() {
    return options.shouldOverwrite();
  }

  public boolean shouldAppend() {
    return options.shouldAppend();
  }

  public boolean shouldSkipCRC() {
    return options.shouldSkipCRC();
  }

  public boolean shouldDirectWrite() {
    return options.shouldDirectWrite();
  }

  public boolean shouldUseIterator() {
    return options.shouldUseIterator();
  }

  public boolean shouldUpdateRoot() {
    return options.shouldUpdateRoot();
  }

  public boolean shouldBlock() {
    return options.shouldBlock();
  }

  public boolean shouldUseDiff() {
    return options.shouldUseDiff();
  }

  public boolean shouldUseRdiff() {
    return options.shouldUseRdiff();
  }

  public boolean shouldUseSnapshotDiff() {
    return options.shouldUseSnapshotDiff();
  }

  public String getFromSnapshot() {
    return options.getFromSnapshot();
  }

  public String getToSnapshot() {
    return options.getToSnapshot();
  }

  public String getFiltersFile() {
    return options.getFiltersFile();
  }

  public String getCopyStrategy() {
    return options.getCopyStrategy();
  }

  public int getNumListstatusThreads() {
    return options.getNumListstatusThreads();
  }

  public int getMaxMaps() {
    return options.getMaxMaps();
  }

  public float getMapBandwidth() {
    return options.getMapBandwidth();
  }

  public Set<FileAttribute> getPreserveAttributes() {
    return options.getPreserveAttributes();
  }

  public int getBlocksPerChunk() {
    return options.getBlocksPerChunk();
  }

  public int getCopyBufferSize() {
    return options.getCopyBufferSize();
  }
}
