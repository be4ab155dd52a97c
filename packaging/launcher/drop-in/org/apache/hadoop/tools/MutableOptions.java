package org.apache.hadoop.tools;

import static org.apache.hadoop.tools.DistCpOptionSwitch.*;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.tools.DistCpOptions.FileAttribute;

/** The state of {@link DistCpOptions}, which is a command line, and the methods that only Hadoop 2.10 has. */
abstract class MutableOptions {
  /** The flags that are given, with their values. */
  final Map<DistCpOptionSwitch, List<String>> flags = new EnumMap<>(DistCpOptionSwitch.class);
  final Set<FileAttribute> preserved = EnumSet.noneOf(FileAttribute.class);
  /** rdistcp's own flags, as arguments. Only {@link OptionsParser} adds any. */
  final List<String> ownFlags = new ArrayList<>();
  /** Null with a file of sources. */
  List<Path> sourcePaths;
  boolean preservesRawXattrs;
  boolean targetExists = true;

  final void set(DistCpOptionSwitch flag, List<String> values) {
    if (flag != PRESERVE_STATUS) {
      flags.put(flag, new ArrayList<>(values));
    } else if (values.get(0) == null || values.get(0).isEmpty()) {
      preserved.addAll(EnumSet.allOf(FileAttribute.class));
    } else {
      values.get(0).chars().forEach(letter -> preserved.add(FileAttribute.getAttribute((char) letter)));
    }
  }

  final void turn(DistCpOptionSwitch flag, boolean isOn) {
    flags.compute(flag, (key, old) -> isOn ? Collections.emptyList() : null);
  }

  /** Null takes the flag away. */
  final void put(DistCpOptionSwitch flag, Object value) {
    flags.compute(flag, (key, old) -> value == null ? null : Collections.singletonList(value.toString()));
  }

  final boolean has(DistCpOptionSwitch flag) {
    return flags.containsKey(flag);
  }

  final String get(DistCpOptionSwitch flag, String otherwise) {
    return has(flag) ? flags.get(flag).get(0) : otherwise;
  }

  public void setAtomicCommit(boolean isOn) {
    turn(ATOMIC_COMMIT, isOn);
  }

  public void setSyncFolder(boolean isOn) {
    turn(SYNC_FOLDERS, isOn);
  }

  public void setDeleteMissing(boolean isOn) {
    turn(DELETE_MISSING, isOn);
  }

  public void setIgnoreFailures(boolean isOn) {
    turn(IGNORE_FAILURES, isOn);
  }

  public void setOverwrite(boolean isOn) {
    turn(OVERWRITE, isOn);
  }

  public void setAppend(boolean isOn) {
    turn(APPEND, isOn);
  }

  public void setSkipCRC(boolean isOn) {
    turn(SKIP_CRC, isOn);
  }

  public void setVerboseLog(boolean isOn) {
    turn(VERBOSE_LOG, isOn);
  }

  public void setBlocking(boolean waits) {
    turn(BLOCKING, !waits);
  }

  public void setUseDiff(String from, String to) {
    set(DIFF, Arrays.asList(from, to));
  }

  public void setUseRdiff(String from, String to) {
    set(RDIFF, Arrays.asList(from, to));
  }

  public void setNumListstatusThreads(int threads) {
    put(NUM_LISTSTATUS_THREADS, threads > 0 ? Math.min(threads, DistCpOptions.MAX_NUM_LISTSTATUS_THREADS) : null);
  }

  public void setMaxMaps(int maps) {
    put(MAX_MAPS, Math.max(maps, 1));
  }

  public void setMapBandwidth(int mibPerSecond) {
    put(BANDWIDTH, mibPerSecond > 0 ? mibPerSecond : null);
  }

  /** The build renames this to {@code getMapBandwidth}. That returns a float in 3.x, and Java cannot declare both. */
  public int getMapBandwidthAsInt() {
    return (int) Float.parseFloat(get(BANDWIDTH, "100"));
  }

  public String getSslConfigurationFile() {
    return get(SSL_CONF, null);
  }

  public void setSslConfigurationFile(String file) {
    put(SSL_CONF, file);
  }

  public Iterator<FileAttribute> preserveAttributes() {
    return preserved.iterator();
  }

  public void preserve(FileAttribute attribute) {
    preserved.add(attribute);
  }

  public boolean shouldPreserveRawXattrs() {
    return preservesRawXattrs;
  }

  public void preserveRawXattrs() {
    preservesRawXattrs = true;
  }

  public void setAtomicWorkPath(Path path) {
    put(WORK_PATH, path);
  }

  public void setLogPath(Path path) {
    put(LOG_PATH, path);
  }

  public void setCopyStrategy(String strategy) {
    put(COPY_STRATEGY, strategy);
  }

  public void setSourcePaths(List<Path> paths) {
    sourcePaths = paths;
  }

  public boolean getTargetPathExists() {
    return targetExists;
  }

  public boolean setTargetPathExists(boolean exists) {
    targetExists = exists;
    return exists;
  }

  public void setFiltersFile(String file) {
    put(FILTERS, file);
  }

  public void setBlocksPerChunk(int blocks) {
    put(BLOCKS_PER_CHUNK, blocks > 0 ? blocks : null);
  }

  public boolean splitLargeFile() {
    return has(BLOCKS_PER_CHUNK);
  }

  public void setCopyBufferSize(int bytes) {
    put(COPY_BUFFER_SIZE, bytes > 0 ? bytes : null);
  }
}
