package io.rdistcp;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.slf4j.LoggerFactory;

/** The two files through which Oozie's launcher and the main class of an action talk. System properties name them. */
final class Oozie {
  private static final String ACTION_FILE = "oozie.action.conf.xml";
  private static final String CHILDREN_FILE = "oozie.action.externalChildIDs";

  private Oozie() {}

  /** The action's settings, which include the tag by which Oozie finds jobs to kill. Null outside Oozie. */
  static Configuration actionConf() {
    String file = System.getProperty(ACTION_FILE);
    if (file == null) {
      return null;
    }
    Configuration conf = new Configuration(false);
    conf.setQuietMode(false);
    conf.addResource(new Path(Paths.get(file).toUri()));
    return conf;
  }

  /** Lists the job among the action's children. Outside Oozie it does nothing. */
  static synchronized void addChild(String jobId) {
    String file = System.getProperty(CHILDREN_FILE);
    if (file == null) {
      return;
    }
    try {
      boolean isFirst = !Files.exists(Paths.get(file));
      String earlier = isFirst ? "" : Utf8.decode(Files.readAllBytes(Paths.get(file))) + ",";
      Files.write(Paths.get(file), Utf8.encode(earlier + jobId));
    } catch (IOException e) {
      // Oozie only shows the ids, so the copy can go on.
      LoggerFactory.getLogger(Oozie.class).warn("Cannot tell Oozie of " + jobId + ": " + Failure.of(e).getMessage());
    }
  }
}
