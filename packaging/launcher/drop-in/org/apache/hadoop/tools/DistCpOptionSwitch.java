package org.apache.hadoop.tools;

import org.apache.commons.cli.Option;
import org.apache.hadoop.conf.Configuration;

/** Each flag of Apache DistCp 2.10 and 3.x, with the key under which Apache's classes look for it. */
public enum DistCpOptionSwitch {
  IGNORE_FAILURES("i", 0, "distcp.ignore.failures"),
  PRESERVE_STATUS("p", 1, "distcp.preserve.status"),
  SYNC_FOLDERS("update", 0, "distcp.sync.folders"),
  DELETE_MISSING("delete", 0, "distcp.delete.missing.source"),
  TRACK_MISSING("xtrack", 1, "distcp.track.missing.source"),
  NUM_LISTSTATUS_THREADS("numListstatusThreads", 1, "distcp.liststatus.threads"),
  MAX_MAPS("m", 1, "distcp.max.maps"),
  SOURCE_FILE_LISTING("f", 1, "distcp.source.listing"),
  ATOMIC_COMMIT("atomic", 0, "distcp.atomic.copy"),
  WORK_PATH("tmp", 1, "distcp.work.path"),
  LOG_PATH("log", 1, "distcp.log.path"),
  VERBOSE_LOG("v", 0, "distcp.verbose.log"),
  COPY_STRATEGY("strategy", 1, "distcp.copy.strategy"),
  SKIP_CRC("skipcrccheck", 0, "distcp.skip.crc"),
  OVERWRITE("overwrite", 0, "distcp.copy.overwrite"),
  APPEND("append", 0, "distcp.copy.append"),
  DIFF("diff", 2, "distcp.copy.diff"),
  RDIFF("rdiff", 2, "distcp.copy.rdiff"),
  BLOCKING("async", 0, ""),
  FILE_LIMIT("filelimit", 1, ""),
  SIZE_LIMIT("sizelimit", 1, ""),
  BLOCKS_PER_CHUNK("blocksperchunk", 1, "distcp.blocks.per.chunk"),
  COPY_BUFFER_SIZE("copybuffersize", 1, "distcp.copy.buffer.size"),
  BANDWIDTH("bandwidth", 1, "distcp.map.bandwidth.mb"),
  FILTERS("filters", 1, "distcp.filters.file"),
  DIRECT_WRITE("direct", 0, "distcp.direct.write"),
  USE_ITERATOR("useiterator", 0, "distcp.use.iterator"),
  UPDATE_ROOT("updateRoot", 0, "distcp.update.root.attributes"),
  SSL_CONF("mapredSslConf", 1, "distcp.keystore.resource");

  public static final String PRESERVE_STATUS_DEFAULT = "-prbugpct";

  private final String flag;
  private final int valueCount;
  private final String key;

  DistCpOptionSwitch(String flag, int valueCount, String key) {
    this.flag = flag;
    this.valueCount = valueCount;
    this.key = key;
  }

  /** Null for a flag of rdistcp's own. */
  static DistCpOptionSwitch bySpelling(String spelling) {
    for (DistCpOptionSwitch known : values()) {
      if (spelling.equals("-" + known.flag)) {
        return known;
      }
    }
    return null;
  }

  boolean takesValues() {
    return valueCount > 0;
  }

  public String getConfigLabel() {
    return key;
  }

  public String getSwitch() {
    return flag;
  }

  public Option getOption() {
    Option option = new Option(flag, takesValues(), "See rdistcp --help");
    if (valueCount > 1) {
      option.setArgs(valueCount);
    }
    return option;
  }

  @Override
  public String toString() {
    return name() + " {-" + flag + ", " + key + "}";
  }

  public static void addToConf(Configuration conf, DistCpOptionSwitch flag, String value) {
    conf.set(flag.key, value);
  }

  public static void addToConf(Configuration conf, DistCpOptionSwitch flag) {
    addToConf(conf, flag, "true");
  }
}
